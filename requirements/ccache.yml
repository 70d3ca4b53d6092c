channels:
  - conda-forge
  - nodefaults
dependencies:
  - ccache
