# NAVA's settings, with their defaults. Copy this to NAVA_HOME/nava.yaml and keep what you change.
# docs/settings.md and docs/safety.md have the details.

model:
  #name: anthropic:claude-opus-5-6      # or openai:, gemini:, ollama:, compat:, script:
  #base_url: http://127.0.0.1:8080/v1   # compat: needs one
  #api_key_env: MY_KEY                  # the variable or secret with the key, if not the usual one
  #context_window: 128000               # in tokens; the model's own, where that is known
  #max_output_tokens: 32000
  #thinking: high                       # true, false, minimal, low, medium, high, xhigh or max
  #price: {input: 2, output: 10, cached: 0.2}   # dollars for a million tokens
  #images: true                         # false: the model gets a note in place of each
  #fallback: ollama:my-model            # it takes the same keys, or just a name
  clearance: confidential               # the highest level of content that it is sent

# One budget covers all of a run's agents. The run stops when it has used any of the first four.
budget:
  max_steps: 1000                       # tool calls, refused ones too
  max_tokens: 1000000                   # output and uncached input
  max_cost_usd: 10                      # of models that have a price
  max_seconds: 7200
  max_agents: 50                        # children, in all
  max_depth: 10                         # which is also the most
  #max_calls_per_minute: 60             # an agent waits to keep to this

# Deny wins over ask, and ask over allow. Paths are written as in .gitignore.
policy:
  deny:
    #- read: "secrets/**"
    #- write: "migrations/**"
    #- shell: "git push *"
  ask:
    #- tool: "container_*"
  allow:
    #- host: docs.python.org

# The most that any agent can hold. A key that is left out limits nothing.
#ceiling: {tools: ["file_*", shell], read: [.], write: [src, tests], hosts: [], secrets: []}

# Roles of your own, and changes to the built-in ones. A role also takes the ceiling's keys.
# docs/teams.md has the details.
roles:
  #general: {clearance: secret, max_retries: 3, max_calls_per_minute: 60}
  #scout: {description: finds code, prompt: Be brief., tools: ["file_*"], write: [], phase: review}
  #coding: {model: "ollama:my-model", budget: {max_steps: 200, max_seconds: 900}}
  #crew: {members: [scout, coding], prompt: Scout first.}

# `nava tools` lists the suites.
suites:
  #web: {enabled: true, assigned_roles: [research]}

# The services of the web, GitHub and mail suites. `secret` is a name in the vault, never a value.
# docs/suites/online.md has the details.
search:
  #provider: brave                      # with the secret BRAVE_API_KEY; or searxng, with a url
  #url: http://127.0.0.1:8888
  #secret: SEARCH_KEY                   # if it has another name, or SearXNG wants a bearer token
arxiv:
  #url: https://export.arxiv.org        # or a mirror
github:
  #secret: GITHUB_TOKEN                 # without one, only what is public can be read
  #url: https://github.example.org/api/v3
mail:
  #address: me@example.org
  #imap: imap.example.org               # TLS on port 993; imap://HOST for STARTTLS
  #smtp: smtp.example.org               # TLS on port 465; smtp://HOST for STARTTLS
  #user: me                             # the address, if it is left out
  secret: MAIL_PASSWORD

# Installed packages whose tools to load, by their entry points in the group nava.tools.
plugins:
  #- my-tools

# How full a context gets before it is compacted: a share of the window, or a number of tokens.
context: {planning: 0.6, working: 0.8, review: 0.7}

security_switches:
  enable_terminal_execution: true       # off: no tool runs a command
  enable_docker_sandboxing: true        # off: no containers
  enable_code_mutation: true            # off: the workspace is read-only
  enable_external_integrations: true    # off: no call reaches a host
  enforce_codebase_isolation: true      # off: NAVA's own code is a folder like any other
  enable_desktop_gui_control: true      # off: screenshots only
  enable_browser_automation: true       # off: no browser
  enable_deep_audit_gates: true

# Levels are public, internal, confidential and secret. Files and hosts are internal unless named.
flow:
  labels:
    #- {read: "hr/**", level: confidential}
    #- {read: "downloads/**", trusted: false}
  hosts:
    #wiki.example.org: confidential

# Personal data to mask, besides secrets.
masking:
  filters: []                           # email, phone, card, iban, us_ssn, ip
  patterns:
    #staff_id: "E-[0-9]{6}"

# What is past these caps has no snapshot, and so is read-only until you agree.
snapshots:
  max_file_mb: 256
  max_store_mb: 5120

sandbox:
  kind: auto                            # or bubblewrap, landlock, seatbelt, docker, none
  docker: {cpus: 2, memory_mb: 2048}    # and an image, for kind: docker
  readable: []                          # more folders that commands may read, such as ~/sdk
  pass_env: []                          # more variables that commands get

browser:
  #program: /opt/chromium/chrome        # if no Chromium or Chrome is on PATH
  timeout_s: 30                         # for a page to load or answer

ledger:
  # For several machines: see docs/cluster.md. Only the files in NAVA_HOME can set these and `queue`.
  #url: postgresql://nava@db.example.org/nava
  lease_s: 20
  # C2SP witnesses, which cosign the checkpoints that `nava audit` hands out and refuse a ledger that
  # was rewritten. They see its name, size and hashes. Give each operator what `nava audit key` prints.
  witnesses:
    #- url: https://witness.example.org
      #key: witness.example.org+e6bf1333+BGtIwptyGAyC0gnDhTvJBqt7t0EqSZgrhuIN0GLtl9Gr

queue:
  #address: 127.0.0.1:7233              # of Temporal

memory:
  brief: true                           # tell a new run of recent ones, their notes and the profile
  #embeddings: Xenova/all-MiniLM-L6-v2  # search by meaning too; a hub's model, or /a/folder

# What a patch from `nava reflect` must pass, besides the saved evals. See docs/skills.md.
reflection:
  tests: []                             # commands, such as pytest -q
  timeout_s: 600                        # for each
  auto_merge: false

# Each is used once `nava mcp approve NAME` has accepted its tools. See docs/mcp.md.
mcp_servers:
  #git: {enabled: true, assigned_roles: [general, coding]}

# Each is laid over all the rest by --profile NAME.
profiles:
  #careful: {policy: {ask: [{tool: shell}]}}
