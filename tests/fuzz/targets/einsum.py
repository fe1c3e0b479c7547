"""Equations of each form; the last has more operands than are ordered optimally."""

SEEDS = [
    "ij,jk->ik",
    "ii",
    "iij, j -> \n3331",
    "...ij,...jk",
    "a...b,b...->...a",
    "αβ,β日,->日α\n2002",
    "ab,bc,cd,da->\n\n012345",
    "ab,ab,ac->cba\n1..1\n2031",
    "ab,bc,cd,de,ef,fg,gh,ha,ac,bd,ce,df,eg,fh->ah",
]


def prepare(folder):
    return [seed.encode() for seed in SEEDS]
