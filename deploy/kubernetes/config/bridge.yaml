version: 1
# The volume's own root is open to the pod's group.
stateDir: /var/lib/sidekicks/state
database: postgresql://sidekicks:${POSTGRES_PASSWORD}@postgres/sidekicks
matrix:
  homeserver: https://matrix.example.org
  user: "@sidekicks:example.org"
  password: ${MATRIX_PASSWORD}
  users: ["@ana:example.org"]
  admins: ["@ana:example.org"]
  rooms: {dev: "#dev:example.org"}
agents:
  coder:
    # A pod's name needs fewer rights than statefulset/coder. List it in access.yaml too.
    remote: {kubernetes: {target: coder-0, container: agent}}
status:
  listen: "0.0.0.0:8710"
  token: ${STATUS_TOKEN}
