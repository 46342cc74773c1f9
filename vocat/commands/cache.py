from argparse import Namespace

from vocat.runtime.cache import cache_folder, cache_sizes, clear_cache


def main(options: Namespace) -> int:
    if options.action == "clear" or options.clear:
        clear_cache(datasets=options.datasets)
    print(f"Cache: {cache_folder()}")
    for part, size in cache_sizes().items():
        print(f"  {part:9}{size / 1e6:10,.1f} MB")
    return 0
