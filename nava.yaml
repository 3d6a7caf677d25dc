# NAVA's settings, with their defaults. Copy this to NAVA_HOME/nava.yaml and keep what you change.
# docs/settings.md has the details.

model:
  #name: compat:my-model                # or script:FILE
  #base_url: http://127.0.0.1:8080/v1
  #api_key_env: MY_KEY                  # the variable that holds the key; NAVA_API_KEY if not set
  context_window: 128000                # in tokens; a small one shortens tool output

# A run stops when it has used any of these.
budget:
  max_steps: 1000                       # tool calls, refused ones too
  max_tokens: 1000000                   # output and uncached input
  max_seconds: 7200

# Deny wins over ask, and ask over allow. Paths are written as in .gitignore.
policy:
  deny:
    #- read: "secrets/**"
    #- write: "migrations/**"
  ask:
    #- tool: shell
  allow:
    #- write: "scratch/**"              # file tools may write here even with no snapshot

# What is past these caps has no snapshot, and so is read-only until you agree.
snapshots:
  max_file_mb: 256
  max_store_mb: 5120

sandbox:
  kind: auto                            # or bubblewrap, landlock, seatbelt, docker, none
  docker: {cpus: 2, memory_mb: 2048}    # and an image, for kind: docker
  readable: []                          # more folders that commands may read, such as ~/sdk
  pass_env: []                          # more variables that commands get
