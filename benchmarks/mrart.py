"""How well `mrmend check` agrees with MR-ART's raters: python -m benchmarks.mrart DOWNLOAD

MR-ART is OpenNeuro's ds004173 (Nárai et al. 2022). Any part of it will do, with its
`derivatives/scores.tsv`. Each scan is also checked without its skull.
"""

from dataclasses import replace
from pathlib import Path

from scipy import stats

from benchmarks import real
from mrmend.brainmask.strip import strip
from mrmend.correction import check_scan
from mrmend.scans.io import read_scan


def rows(path: Path, score: int):
    scan = read_scan(path)
    stripped = replace(scan, voxels=scan.voxels * strip(scan).voxels)
    for form, each in (("as it is", scan), ("stripped", stripped)):
        found = check_scan(each)
        row = {"form": form, "scan": path.name, "twin": real.still_twin(path).name, "score": score}
        yield row | {key: found[key] for key in ("verdict", "reasons", "motion", "cjv", "efc")}


def auc(scores, positive) -> float:
    pairs = positive.sum() * (~positive).sum()
    return (
        stats.mannwhitneyu(scores[positive], scores[~positive]).statistic / pairs
        if pairs
        else float("nan")
    )


def main() -> None:
    options = real.parser(__doc__)
    options.add_argument("download", type=Path)
    given = options.parse_args()
    everything = real.table(rows, real.rated_scans(given.download), given)
    print(everything.drop(columns="twin").head(24).to_string(index=False))
    for form, table in everything.groupby("form"):
        print(f"\n{form}: {len(table)} scans of {table.twin.nunique()} people")
        moved = table[(table.scan != table.twin) & table.twin.isin(table.scan)]
        above = moved.motion.to_numpy() > table.set_index("scan").motion[moved.twin].to_numpy()
        print(f"moved scans above their still twin: {above.sum()} of {len(moved)}")
        for name in ("motion", "cjv"):
            known = table.dropna(subset=name)
            rho, area = (
                stats.spearmanr(known[name], known.score)[0],
                auc(known[name], known.score > 1),
            )
            print(f"{name}: Spearman {rho:.2f}, AUC for good against the rest {area:.2f}")
        print(table.groupby("score").verdict.value_counts().unstack(fill_value=0))


if __name__ == "__main__":
    main()
