version: 1
stateDir: /var/lib/sidekicks
envFile: secrets.env
matrix:
  homeserver: https://matrix.example.org
  user: "@sidekicks:example.org"
  password: ${MATRIX_PASSWORD}
  users: ["@ana:example.org"]
  admins: ["@ana:example.org"]
  rooms: {dev: "#dev:example.org"}
agents:
  coder:
    runAs: sidekicks-agent
status:
  listen: "127.0.0.1:8710"
  token: ${STATUS_TOKEN}
