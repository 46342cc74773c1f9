name: vocat
channels:
  - conda-forge
dependencies:
  - python=3.15
  - pip
  - pip:
      - -e .[test]
