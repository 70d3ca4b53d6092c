- id: tokenmill-config-lint
  name: tokenmill config lint
  description: Each field of a YAML file has a comment above it and a blank line after it.
  entry: tokenmill config lint
  language: system
  types: [yaml]
