"""Load a corpus, keep the utterances that suit CTC training, convert them and push them to a private repository.

    hf auth login
    python examples/filter_and_push.py swb /data/swb shards/swb-filtered your-name/swb-filtered

The licence and credit travel with the dataset, so the card has them, and licensed audio still cannot be published.
"""

import argparse

from speechshards.converters import convert, push
from speechshards.loaders import load_dataset


def is_trainable(text: str, duration: float) -> bool:
    """More than a backchannel, short enough for a batch, and no more characters than 25 frames a second can emit."""
    return len(text.split()) >= 3 and duration <= 20 and len(text) <= 25 * duration


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", help="librispeech, swb, ksponspeech or voicebank")
    parser.add_argument("data_dir", help="the corpus as it was downloaded")
    parser.add_argument("out", help="a folder or URL for the shards")
    parser.add_argument("repo_id", help="such as your-name/swb-filtered")
    args = parser.parse_args()

    splits = load_dataset(f"loaders/{args.corpus}", data_dir=args.data_dir)
    for name, rows in splits.items():
        if name.startswith("train"):  # evaluation stays whole, so that scores can be compared
            # With `input_columns`, no audio is decoded.
            splits[name] = rows.filter(is_trainable, input_columns=["text", "duration"])
            print(f"{name}: kept {len(splits[name])} of {len(rows)} utterances")
    convert(splits, args.out)
    print(push(args.out, args.repo_id).url)


if __name__ == "__main__":
    main()
