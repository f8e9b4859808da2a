"""Words that show whether the name of a column is that of a brain region."""

import re

_COVARIATES = frozenset(
    """
    accuracy acq age batch block bmi class cohort cond condition contrast coverage csf day diag
    diagnosis displacement dose dur duration dvars echo education etiv event family fd fold frame
    framewise gender global group handed handedness height icv id idx index iq item label level mmse
    motion ms onset order outlier participant patient rating reaction rep repetition response rot
    row rt run scan scanner score seed ses sess session sex site snr split stim stimulus sub subj
    subject target task time timepoint tiv tr trans trial tsnr unnamed visit vol volume wave weight
    squared value year years
    """.split()  # noqa: SIM905
)
_ANATOMY = re.compile(
    "accumbens|amygdal|angular|brainstem|calcarin|callos|caudat|cerebel|cingul|collicul|corte?x|"
    "cortic|cune|fissure|frontal|fusiform|gyr[iu]|heschl|hippocamp|insula|lingual|lobe|lobul|"
    "medulla|midbrain|nucleus|occipital|opercul|pallid|parietal|planum|pons$|postcentral|"
    "precentral|putamen|retrosplen|striat|sulc[iu]|temporal|thalam|vermis|"
    "sinus|ventricle|fornix|isthmus"
)
_SIDE = re.compile(r"(^|[\s_.-])(?P<side>l|lh|left|r|rh|right)($|[\s_.-])", re.IGNORECASE)


def is_anatomical(name: str) -> bool:
    return bool(_ANATOMY.search(re.sub(r"[\s_.-]", "", name.casefold())))


def is_covariate(name: str) -> bool:
    words = re.findall(r"[^\W\d_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).casefold())
    return not _COVARIATES.isdisjoint(words) and not is_anatomical(name)


def family(name: str) -> str | None:
    """What the names of one atlas share: a way to mark the hemisphere, or a numbered stem."""
    if mark := _SIDE.search(name):
        place = "first" if mark.start() == 0 else "last" if mark.end() == len(name) else "inside"
        return f"side {place} {min(len(mark['side']), 3)}"
    numbered, count = re.subn(r"-?\d+", "#", name.casefold())
    return f"stem {numbered}" if count else None


def is_sided(name: str) -> bool:
    return bool(_SIDE.search(name))
