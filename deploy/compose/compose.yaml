# The bridge enters the agent's container by ssh. Docker's socket would make it root on the host.
name: sidekicks

x-confined: &confined
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  tmpfs: ["/tmp:exec"]

services:
  bridge:
    <<: *confined
    build: {context: ../.., dockerfile: deploy/Dockerfile}
    restart: unless-stopped
    stop_grace_period: 90s
    depends_on: [coder]
    env_file: secrets.env
    ports: ["127.0.0.1:8710:8710"]
    volumes:
      - ./config:/etc/sidekicks:ro
      - state:/var/lib/sidekicks
      - bridge-keys:/home/sidekicks/.ssh:ro
    healthcheck:
      test: [CMD, python3, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8710/readyz', timeout=5)"]
      start_period: 60s

  coder:
    <<: *confined
    build: &agent {context: ../.., dockerfile: deploy/agent.Dockerfile}
    restart: unless-stopped
    command: [/usr/sbin/sshd, -D, -e, -f, /etc/ssh/sshd_config]
    depends_on:
      keys: {condition: service_completed_successfully}
    mem_limit: 4g
    pids_limit: 2048
    volumes:
      - ./sshd_config:/etc/ssh/sshd_config:ro
      - coder-keys:/keys:ro
      - coder-home:/home/node
      - workspace:/workspace

  keys:
    <<: *confined
    build: *agent
    network_mode: none
    command: [sh, /make-keys.sh, /workspace, /keys, "[coder]:2222"]
    volumes:
      - ./make-keys.sh:/make-keys.sh:ro
      - bridge-keys:/workspace  # Any folder of the image that its account owns.
      - coder-keys:/keys

volumes: {state: {}, bridge-keys: {}, coder-keys: {}, coder-home: {}, workspace: {}}
