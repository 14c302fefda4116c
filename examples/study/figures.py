"""Save figures as compact PNG files."""

from io import BytesIO
from pathlib import Path

import matplotlib.pyplot as plt
from matplotlib.axes import Axes
from PIL import Image


def save_figure(ax: Axes, path: Path) -> None:
    """Write the figure of ``ax`` as a 256-colour PNG, a third of the size of an RGB one."""
    path.parent.mkdir(parents=True, exist_ok=True)
    ax.figure.savefig(buffer := BytesIO(), format="png", dpi=100)
    plt.close(ax.figure)
    Image.open(buffer).convert("RGB").quantize(method=Image.Quantize.MAXCOVERAGE).save(path)
    print(f"Wrote {path}")
