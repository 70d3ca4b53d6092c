channels:
  - conda-forge
  - nodefaults
dependencies:
  - auditwheel
  - patchelf
