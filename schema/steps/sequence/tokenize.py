"""Replaces a text with its tokens' ids (int32), exactly as Hugging Face's `tokenizers` gives them.

Details:

It handles BPE, WordPiece and Unigram models, but not BPE with dropout. `tokenizer` may be a URL. It counts as
one of the job's data files: `--allow` must cover it, and a checkpoint is rejected if its content differs.

- As in the library, a special token's text, such as `<|endoftext|>`, becomes that token wherever a document
  has it.
- Bytes that are not UTF-8, and text for which the model has no token, are bad records.
- A text over 384 KiB is tokenized in pieces, since the library needs many times a text's size in memory. Each
  cut is checked to leave the ids around it as they are.
- A document of 100 MB, alone or among short ones, takes a worker with `--memory 256M` to 440 MiB at most with
  GPT-2's tokenizer, packed or not. Other samples make way for it, and threads take turns with such documents.
  From Parquet, where pyarrow holds four copies, it is 500 MiB, not counting mapped libraries.
- Allow more for a large tokenizer (XLM-R's takes 300 MiB), for several such documents in one window, which
  are held together, and for a step with a window after `pack`, which holds the rows twice.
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
