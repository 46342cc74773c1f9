import json
from argparse import Namespace

from vocat.commands.reading import as_flags, read_quietly
from vocat.data.account import account_record


def main(options: Namespace) -> int:
    data = read_quietly(options.dataset, options, options.seed)
    if options.json:
        print(json.dumps(account_record(data), indent=2, ensure_ascii=False))
    else:
        print(as_flags(data.account(full=True)))
    return 0
