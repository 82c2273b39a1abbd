version: 1
agents:
  - name: coder
    command: claude-agent-acp
    workspace: /workspace/project
    env:
      GIT_AUTHOR_NAME: Coder
      GIT_AUTHOR_EMAIL: coder@example.org
      GIT_COMMITTER_NAME: Coder
      GIT_COMMITTER_EMAIL: coder@example.org
channels:
  - name: dev
    agents: [coder]
