"""Our Python interface as whole programs: `python_calls.py CALL CORPUS DATA_DIR SCRATCH`."""

import sys

from archives import CORES

if __name__ == "__main__":
    call, *arguments = sys.argv[1:]
    if call == "convert":
        from speechshards.converters import convert

        convert(*arguments)
        sys.exit()
    from speechshards.loaders import load_dataset

    if call == "load_dataset":
        load_dataset(arguments[0], data_dir=arguments[1], cache_dir=arguments[2], num_proc=CORES)
    elif call != "imports":
        splits = load_dataset(arguments[0], data_dir=arguments[1], cache_dir=arguments[2], streaming=True)
        for row in (row for split in splits.values() for row in split):
            assert len(row["audio"]["array"])
            if call == "first_row":
                break
