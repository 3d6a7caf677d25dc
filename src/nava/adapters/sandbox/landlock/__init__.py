"""A sandbox made only of what the Linux kernel gives every process: Landlock and seccomp."""
