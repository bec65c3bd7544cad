#!/usr/bin/env bash
# Installs Python 2.7 and RPython into a new folder, with micromamba: bash install.sh FOLDER
set -euo pipefail
folder=$(realpath -m "${1:?usage: install.sh FOLDER}")
micromamba create --yes --quiet --prefix "$folder" --channel conda-forge python=2.7 pip
"$folder/bin/python" -m pip install --quiet --no-python-version-warning rpython==0.2.1
