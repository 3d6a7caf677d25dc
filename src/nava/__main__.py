from nava.cli.main import main

main()
