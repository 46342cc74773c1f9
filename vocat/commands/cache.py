from argparse import Namespace

from vocat.runtime.cache import cache_folder, cache_sizes, clear_cache
from vocat.runtime.errors import listing


def main(options: Namespace) -> int:
    clearing = options.action == "clear" or options.clear
    if clearing and (changed := clear_cache(datasets=options.datasets)):
        print(listing("Kept, because they changed after vocat wrote them:", changed))
    print(f"Cache: {cache_folder()}")
    for part, size in cache_sizes().items():
        print(f"  {part:9}{size / 1e6:10,.1f} MB")
    return 0
