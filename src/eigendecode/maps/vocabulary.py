"""Words that show whether the name of a column is that of a brain region."""

import re

from eigendecode.regions import is_background, region_key

_COVARIATES = frozenset(
    """
    accuracy acq age batch block bmi class cohort cond condition contrast coverage csf day diag
    diagnosis displacement dose dur duration dvars echo education etiv event family fd fold frame
    framewise gender global group handed handedness height icv id idx index iq item label level mmse
    motion ms onset order outlier participant patient rating reaction rep repetition response
    row rt run scan scanner score seed ses sess session sex site snr split stim stimulus sub subj
    subject target task time timepoint tiv tr trial tsnr unnamed visit vol volume wave weight
    squared value year years
    """.split()  # noqa: SIM905
)
_ANATOMY = re.compile(
    "accumbens|amygdal|angular|brainstem|calcarin|callos|caudat|cerebel|cingul|collicul|corte?x|"
    "cortic|cune|fissure|frontal|fusiform|gyr[iu]|heschl|hippocamp|insula|lingual|lobe|lobul|"
    "medulla|midbrain|nucleus|occipital|opercul|pallid|parietal|planum|pons$|postcentral|"
    "precentral|putamen|retrosplen|striat|sulc[iu]|temporal|thalam|vermis|"
    "sinus|ventricle|fornix|isthmus|ventraldc|raphe"
)
# Only those that name nothing else: ACC is also accuracy, and LOC loss of consciousness.
_ABBREVIATION = re.compile(
    "[lr]?(ffa|ppa|ofa|eba|fba|opa|vwfa|rsc|fef|tpj|[ap]?sts|(pre)?sma|ofc|pcc|ifg|ips|nacc?|vta|"
    "(d|r|sg|pg)acc|(d[lm]|v[lm]|m)pfc|[ap]?tha)"
)
_MEASURES = frozenset(("atrophy", "dose", "lesion", "score", "thickness", "vol", "volume"))
# What FreeSurfer and ENIGMA add up over a hemisphere or the brain.
_SUMMARY = re.compile(
    "[lr]?h?(meanthickness|thickness|(white)?surfarea|numvert|surfaceholes|etiv|icv|"
    "(brainseg|cortex|cerebralwhitematter|corticalwhitematter|subcortgray|totalgray|"
    "supratentorial|mask|estimatedtotalintracranial|intracranial|ventriclechoroid)vol.*)"
)
_SIDE = re.compile(r"(^|[\s_.-])(?P<side>l|lh|left|r|rh|right)($|[\s_.-])", re.IGNORECASE)


def is_anatomical(name: str) -> bool:
    """`Left hippocampus` is, and `hippocampal_volume` is not."""
    named = _ANATOMY.search(re.sub(r"[\s_.-]", "", name.casefold()))
    short = _ABBREVIATION.fullmatch(region_key(name)[1])
    return bool(named or short) and _MEASURES.isdisjoint(_words(name))


def is_summary(name: str) -> bool:
    return is_background(name) or bool(_SUMMARY.fullmatch(region_key(name)[1]))


def is_covariate(name: str) -> bool:
    motion = not is_sided(name) and {"trans", "rot"} & set(_words(name))  # not Destrieux's P_trans
    return bool(motion or _COVARIATES.intersection(_words(name))) and not is_anatomical(name)


def family(name: str) -> str | None:
    """What the names of one atlas share: a way to mark the hemisphere, or a numbered stem."""
    if mark := _SIDE.search(name):
        place = "first" if mark.start() == 0 else "last" if mark.end() == len(name) else "inside"
        return f"side {place} {min(len(mark['side']), 3)}"
    numbered, count = re.subn(r"-?\d+", "#", name.casefold())
    return f"stem {numbered}" if count else None


def is_sided(name: str) -> bool:
    return bool(_SIDE.search(name))


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).casefold())
