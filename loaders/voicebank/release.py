"""The corpus as Edinburgh DataShare publishes it: three sets with different speakers, in ten zips."""

from typing import NamedTuple

from ..corpus import Download

TEST, TRAIN_28, TRAIN_56 = "testset", "trainset_28spk", "trainset_56spk"
DATASHARE = "https://datashare.ed.ac.uk"

_SPEAKERS_28 = (
    "p226 p227 p228 p230 p231 p233 p236 p239 p243 p244 p250 p254 p256 p258 p259 p267 p268 p269 p270 p273 "
    "p274 p276 p277 p278 p279 p282 p286 p287"
)
_SPEAKERS_56 = (
    "p234 p237 p241 p245 p246 p247 p248 p249 p251 p255 p260 p263 p264 p265 p266 p271 p272 p275 p281 p283 "
    "p284 p285 p292 p293 p295 p298 p299 p301 p302 p303 p304 p305 p306 p307 p308 p310 p312 p313 p314 p316 "
    "p323 p326 p333 p334 p335 p336 p339 p341 p343 p345 p347 p351 p360 p361 p363 p364 p374 p376"
)
SPEAKERS = {
    speaker: its_set
    for its_set, speakers in {TEST: "p232 p257", TRAIN_28: _SPEAKERS_28, TRAIN_56: _SPEAKERS_56}.items()
    for speaker in speakers.split()
}


class Archive(NamedTuple):
    set: str | None  # None where it serves all three
    content: str
    size: int
    uuid: str
    md5: str


ARCHIVES = {
    "clean_testset_wav": Archive(
        TEST, "clean", 154332064, "dec213d3-bf57-4777-9663-c24bdce92d5e", "34eb1c0ba7ef667e9b966866c542fc16"
    ),
    "noisy_testset_wav": Archive(
        TEST, "noisy", 170578854, "13c1bfbf-14a6-41db-9b41-8f7310f01ad5", "fb1b86caa31e8ba5b506c0c64da9aab5"
    ),
    "testset_txt": Archive(
        TEST, "text", 440277, "09e12592-879e-4749-bf6d-e34cf0d1ddf6", "6ca8ef3756f3769c05bb694e77ad29f0"
    ),
    "clean_trainset_28spk_wav": Archive(
        TRAIN_28, "clean", 2486057279, "245452b6-6235-44b6-a6f9-e7eb19797769", "d2d5a45ec32f8fcbf201bde0447e20ba"
    ),
    "noisy_trainset_28spk_wav": Archive(
        TRAIN_28, "noisy", 2830205201, "ecb5a102-bb00-46d3-8af5-40c79823b837", "1fca9e8bafb8cd069f6653c6d92f9e9c"
    ),
    "trainset_28spk_txt": Archive(
        TRAIN_28, "text", 6489312, "fb55b5de-c2db-4451-ac0a-134e98011ffa", "48bfcd5945165c60ab9d2f312f4d6e1c"
    ),
    "clean_trainset_56spk_wav": Archive(
        TRAIN_56, "clean", 4770619279, "386ac199-5d34-402f-8112-2a123577dd57", "c351cbc9db30e41686c988c19f0e1475"
    ),
    "noisy_trainset_56spk_wav": Archive(
        TRAIN_56, "noisy", 5627055496, "60506429-e89f-4ae5-a28f-da63238d11cb", "b26382542716642b8f2845880af69cf0"
    ),
    "trainset_56spk_txt": Archive(
        TRAIN_56, "text", 12918133, "5dd7f013-dfde-45b0-a9ee-3818ca00951b", "8aa183b7cfbf148b9558302a0c0c3771"
    ),
    "logfiles": Archive(
        None, "log", 115932, "11185dc8-9cf1-405b-b858-35bd6a04aedd", "0d16f5b6afe12d64238d1e4a0e6ff6e8"
    ),
}


def set_of(speaker: str) -> str:
    return SPEAKERS.get(speaker, TRAIN_28)


def download(stem: str) -> Download:
    its_set, content, size, uuid, md5 = ARCHIVES[stem]
    urls = [f"{DATASHARE}/server/api/core/bitstreams/{uuid}/content", f"{DATASHARE}/bitstreams/{uuid}/download"]
    return Download(f"{stem}.zip", urls, size, f"md5:{md5}", f"{content}/{its_set or ''}")
