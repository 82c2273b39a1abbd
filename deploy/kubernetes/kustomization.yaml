apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: sidekicks
resources:
  - namespace.yaml
  - access.yaml
  - bridge.yaml
  - agent.yaml
  - postgres.yaml
# Set newName to where you have pushed each image.
images:
  - {name: sidekicks-bridge, newName: sidekicks-bridge, newTag: "0.1"}
  - {name: sidekicks-agent, newName: sidekicks-agent, newTag: "0.1"}
configMapGenerator:
  - name: config
    files: [config/bridge.yaml, config/sidekicks.yaml]
  - name: postgres
    files: [postgres.sql]
secretGenerator:
  - name: secrets
    envs: [secrets.env]
