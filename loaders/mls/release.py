"""The eight languages, and the size and SHA-256 of the FLAC archive of those for which they are known."""

from ..corpus import Download

NAMES = {"de": "german", "en": "english", "es": "spanish", "fr": "french"}
NAMES |= {"it": "italian", "nl": "dutch", "pl": "polish", "pt": "portuguese"}
CODES = {spelling: code for code, name in NAMES.items() for spelling in (code, name)}
ARCHIVES = {
    "de": (122944886305, "cea7912396a33cc599f86221f612a2eb1004b98ece3f60124710555eb5134b5c"),
    "es": (53296894035, "3cd4b1e8f40499d5a8b2834a1cc679a4673df5acb25bfd0ded1742ec451bc2f0"),
    "fr": (64474642518, "6e02cd822be42067a9b2b79dff65b4421295686471f16efde226baae4e7c7033"),
    "it": (15395281399, "cfb0a5cc22e6e25982c7ee235fd068c1756901ab9e1cbb97bf18f0583e771902"),
    "nl": (92158429530, "f2c4b3deb5b918786c1819bc907adac8dd01413478bf3e51f3021aa66cc5a692"),
    "pl": (6609569551, "f911a08c4019891cc85b08995dc0f171e16d201037c02f69023beecef5b51d61"),
    "pt": (9982803818, "89bed1e0ba5acb6f69da14e7063d4a3c3999d13c11af50ae652a3ced80f39164"),
}


def download(code: str) -> Download:
    name, (size, sha256) = f"mls_{NAMES[code]}.tar.gz", ARCHIVES[code]
    return Download(name, [f"https://dl.fbaipublicfiles.com/mls/{name}"], size, f"sha256:{sha256}", f"{code}/")
