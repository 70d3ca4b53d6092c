channels:
  - conda-forge
  - nodefaults
dependencies:
  - numpy
  - packaging
  - pip
  - python =3.12
  - pytorch-cpu
