"""Each source's terms and citation, shown whenever its data are fetched."""

import logging
from collections.abc import Iterable

CREDITS = {
    "paper": "Published tables, graphs and atlas: MIT licence, github.com/elouayas/gspconv. Cite "
    "El Ouahidi, Tessier, Lioi, Farrugia, Pasdeloup and Gripon (2022), Pruning Graph Convolutional "
    "Networks to select meaningful graph frequencies for fMRI decoding, arXiv:2203.04455.",
    "enigma": "ENIGMA Toolbox connectomes: BSD-3, github.com/MICA-MNI/ENIGMA. Cite Larivière et "
    "al. (2021), and for the atlas Desikan et al. (2006) or Schaefer et al. (2018).",
    "ibc": "Individual Brain Charting: CC0. Cite Pinho et al. (2020), Scientific Data 7:353, "
    "doi:10.1038/s41597-020-00670-4.",
    "hcp": "Human Connectome Project: using these data binds you to the WU-Minn HCP Open Access "
    "Data Use Terms, https://www.humanconnectome.org/study/hcp-young-adult/document/"
    "wu-minn-hcp-consortium-open-access-data-use-terms. Share them and anything derived from them "
    'only under those terms, and acknowledge: "Data were provided [in part] by the Human '
    "Connectome Project, WU-Minn Consortium (Principal Investigators: David Van Essen and Kamil "
    "Ugurbil; 1U54MH091657) funded by the 16 NIH Institutes and Centers that support the NIH "
    "Blueprint for Neuroscience Research; and by the McDonnell Center for Systems Neuroscience at "
    'Washington University."',
    "glasser": "Glasser atlas: cite Glasser et al. (2016), and Yeo et al. (2011) for its networks.",
    "structural": "Structural connectome: Apache-2.0. Cite Preti and Van De Ville (2019).",
    "difumo": "DiFuMo atlas: cite Dadi et al. (2020).",
    "neurovault": "NeuroVault: public collections are CC0. Cite the collection's authors and "
    "Gorgolewski et al. (2015), Frontiers in Neuroinformatics 9:8, doi:10.3389/fninf.2015.00008.",
}


def show_credits(sources: Iterable[str]) -> None:
    wanted = set(sources)
    lines = [f"- {text}" for source, text in CREDITS.items() if source in wanted]
    logging.getLogger(__name__).info("Terms and citations:\n%s", "\n".join(lines))
