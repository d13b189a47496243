"""The archives at OpenSLR: each subset's size and checksum."""

from ..corpus import Download, openslr

SUBSETS = {
    "train_clean_100": (7723686890, "c5608bf1ef74bb621935382b8399c5cdd51cd3ee47cec51f00f885a64c6c7f6b"),
    "train_clean_360": (27504073644, "ce7cff44dcac46009d18379f37ef36551123a1dc4e5c8e4eb73ae57260de4886"),
    "train_other_500": (44565031479, "e35f7e34deeb2e2bdfe4403d88c8fdd5fbf64865cae41f027a185a6965f0a5df"),
    "dev_clean": (1291469655, "da0864e1bd26debed35da8a869dd5c04dfc27682921936de7cff9c8a254dbe1a"),
    "dev_other": (924804676, "d413eda26f3a152ac7c9cf3658ef85504dfb1b625296e5fa83727f5186cca79c"),
    "test_clean": (1230670113, "234ea5b25859102a87024a4b9b86641f5b5aaaf1197335c95090cde04fe9a4f5"),
    "test_other": (964502297, "33a5342094f3bba7ccc2e0500b9e72d558f72eb99328ac8debe1d9080402f10d"),
}
_RESTORED = {
    "train_clean_100": (8129817509, "6df668d8f5f33e70876bfa33862ad02b"),
    "train_clean_360": (28953983271, "382eb3e64394b3da6a559f864339b22c"),
    "train_other_500": (46843185428, "a37a8e9f4fe79d20601639bf23d1add8"),
    "dev_clean": (1357352348, "2c1f5312914890634cc2d15783032ff3"),
    "dev_other": (975450334, "62d3a80ad8a282b6f31b3904f0507e4f"),
    "test_clean": (1294768623, "4d373d453eb96c0691e598061bbafab7"),
    "test_other": (1011954678, "dbc0959d8bdb6d52200595cabc9995ae"),
}


def download(subset: str, restored: bool) -> Download:
    if restored:
        name, (size, md5) = f"{subset}.tar.gz", _RESTORED[subset]
        return Download(name, openslr(141, name), size, f"md5:{md5}", f"{subset}/")
    name, (size, sha256) = f"{subset.replace('_', '-')}.tar.gz", SUBSETS[subset]
    return Download(name, openslr(60, name), size, f"sha256:{sha256}", f"{subset}/")
