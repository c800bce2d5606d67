"""Replaces a text with its tokens' ids (int32), exactly as Hugging Face's `tokenizers` gives them.

Details:

It handles BPE, WordPiece and Unigram models, but not BPE with dropout. `tokenizer` may be a URL. It counts as
one of the job's data files: `--allow` must cover it, and a checkpoint is rejected if its content differs.

- As in the library, a special token's text, such as `<|endoftext|>`, becomes that token wherever a document
  has it.
- Bytes that are not UTF-8, and text for which the model has no token, are bad records.
- A text over 384 KiB is tokenized in pieces, since the library needs many times a text's size in memory. Each
  cut is checked to leave the ids around it as they are.
- Alone, a document of 100 MB takes a worker to between 240 and 510 MiB with GPT-2's or XLM-R's tokenizer,
  packed or not. Among 120 MB of short ones, it takes one with `--memory 256M` to between 400 and 650 MiB.
  Threads take turns with lines so long that `--memory` has no room for them at once. But the records of one
  window are all held together.
"""

from .. import Role, Setting, Step
from ..types import FLAG, NAME, PATH, either, integer, text

STEP = Step(
    Role.MAPS,
    [
        Setting("field", NAME, "The text: a string, or bytes that are UTF-8.", required=True),
        Setting(
            "tokenizer",
            PATH,
            "A `tokenizer.json`. Its own padding and truncation are ignored.",
            required=True,
        ),
        Setting(
            "eos",
            either(integer(0, (1 << 31) - 1), text(1, 1024)),
            "A token, as its text or its id, that is added to each document that does not end with it.",
        ),
        Setting(
            "add_special_tokens",
            FLAG,
            "Whether to add the tokenizer's own tokens around each text, such as `[CLS]` and `[SEP]`.",
            default=True,
        ),
    ],
)
