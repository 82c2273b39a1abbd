version: 1
stateDir: /var/lib/sidekicks
matrix:
  homeserver: https://matrix.example.org
  user: "@sidekicks:example.org"
  password: ${MATRIX_PASSWORD}
  users: ["@ana:example.org"]
  admins: ["@ana:example.org"]
  rooms: {dev: "#dev:example.org"}
agents:
  coder:
    remote: {ssh: "ssh://node@coder:2222"}
status:
  listen: "0.0.0.0:8710"
  token: ${STATUS_TOKEN}
