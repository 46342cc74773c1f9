name: vocat
channels:
  - conda-forge
dependencies:
  - python>=3.11
  - ipykernel>=6.29
  - ipywidgets>=8.1
  - jinja2>=3.1
  - joblib>=1.4
  - jupyterlab>=4.2
  - jupytext>=1.16
  - lxml>=5
  - matplotlib-base>=3.10
  - nbconvert>=7.16
  - numba>=0.61
  - numpy>=2
  - opencv>=4.13
  - pandas>=2.2
  - papermill>=2.6
  - pillow>=10.3
  - platformdirs>=4
  - pooch>=1.8
  - scikit-learn>=1.6
  - scipy>=1.13
  - seaborn>=0.13
  - threadpoolctl>=3.5
  - tqdm>=4.66
  - pip
  - pip:
      - -e .
