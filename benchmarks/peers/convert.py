"""The usual routes between formats in Python. Usage: convert.py FROM TO FOLDER

It runs beside the files called x. Where a library would compress by default, it is told not to.
"""

import sys
import warnings
from pathlib import Path

import pandas as pd

warnings.simplefilter("ignore")
source, to, folder = sys.argv[1], sys.argv[2], Path(sys.argv[3])
if source == "parquet":
    pd.read_parquet("x.parquet").to_feather(folder / "x.feather", compression="uncompressed")
    sys.exit()

import arviz  # noqa: E402

if source == "netcdf":
    draws = arviz.from_netcdf("x.nc").posterior["b"]
    pooled = draws.to_numpy().reshape(-1, draws.shape[2])
    table = pd.DataFrame(pooled, columns=[f"b[{j}]" for j in range(draws.shape[2])])
    table.to_parquet(folder / "x.parquet", compression=None)
elif source == "feather":
    table = pd.read_feather("x.feather")
    draws = table.filter(like="b[").to_numpy().reshape(table[".chain"].nunique(), -1, 1000)
    arviz.from_dict({"b": draws}).to_netcdf(folder / "x.nc", compress=False)
else:
    files = sorted(map(str, Path().glob("x_*.csv")))
    arviz.from_cmdstan(files).to_netcdf(folder / "x.nc", compress=False)
