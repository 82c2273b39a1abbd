# Claude Code, and what it needs to be entered. Add your project's compilers and tools.
# docker build -f deploy/agent.Dockerfile -t sidekicks-agent .
FROM node:22-trixie-slim
# The host keys that the package makes would be the same in every container.
RUN apt-get update \
 && apt-get install -y --no-install-recommends ca-certificates git openssh-server tini \
 && rm -rf /var/lib/apt/lists/* /etc/ssh/ssh_host_* \
 && install -d -o node -g node -m 700 /workspace /keys
RUN npm install --global --ignore-scripts @agentclientprotocol/claude-agent-acp@0.117.1 \
 && npm cache clean --force
USER 1000:1000
WORKDIR /workspace
# The bridge starts the agent. tini collects the processes that it leaves.
ENTRYPOINT ["tini", "--"]
CMD ["sleep", "infinity"]
