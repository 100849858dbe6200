resources: [manifest.yaml]
configMapGenerator:
  - name: node
    files: [server.js]
