/* The library needs some 15 bytes of memory for each byte of a text, and keeps them. So a long text is
 * encoded in pieces, which must not show in the ids, whatever the tokenizer's rules are. Each piece is
 * therefore given the end of the one before as its context, whose ids are then dropped, and a cut is made
 * only where the text after it is seen not to change the ids before it. */
#include "worker/tokenizer/tokenizer.h"

#include <malloc.h>
#include <xxhash.h>

#include "common/base/limits.h"
#include "common/base/text.h"
#include "common/base/thread.h"
#include "common/process/optional_library.h"
#include "worker/tokenizer/module.h"

#define PIECE_BYTES (256 * KIB)
#define CONTEXT_BYTES (1 * KIB)
#define LONGEST_UNCUT_WORD (1 * MIB)
enum { TRIED_CUTS = 32 };

typedef VEC(uint32_t) id_vec;

struct tokenizer {
    struct hf_tokenizer *loaded;
    id_vec before, after;
    XXH128_hash_t content;
    size_t users;
};

static struct {
    HF_FUNCTIONS(LIBRARY_POINTER)
} module;

static struct optional_library library = {
    .name = "its tokenizer module",
    .file = "libfeedline-tokenizer.so",
    .remedy =
        "it is built with Feedline if Rust 1.90 or later is there. Install that (with rustup, or on Debian "
        "12: sudo apt install cargo-web), and then Feedline again",
    .names = LIBRARY_NAMES(HF_FUNCTIONS),
    .table = &module,
};

static pthread_mutex_t sharing = PTHREAD_MUTEX_INITIALIZER;
static VEC(struct tokenizer *) in_use;

/* Where the module's reply goes. */
struct hf_receiver {
    tokenizer_emit *emit;
    void *context;
    feedline_error *error;
};

static void receive_ids(void *context, const uint32_t *ids, size_t count)
{
    const struct hf_receiver *receiver = context;
    if (receiver->emit)
        receiver->emit(receiver->context, (struct id_run){.items = ids, .count = count}, 0);
}

static void receive_error(void *context, const char *message, size_t size)
{
    const struct hf_receiver *receiver = context;
    if (receiver->error)
        error_set(receiver->error, FEEDLINE_BAD_RECORD, "%.*s", (int)MIN(size, KIB), message);
}

#define REPLY(...)       \
    (&(struct hf_reply){ \
        .context = &(struct hf_receiver){__VA_ARGS__}, .ids = receive_ids, .error = receive_error})

static void keep_ids(void *context, struct id_run ids, size_t left)
{
    id_vec *kept = context;
    kept->count = 0;
    VEC_APPEND(kept, ids.items, ids.count);
}

feedline_status tokenizer_check_module(feedline_error *error)
{
    return optional_library_load(&library, error);
}

feedline_status tokenizer_open(const void *json, size_t size, struct tokenizer **opened,
                               feedline_error *error)
{
    XXH128_hash_t content = XXH3_128bits(json, size);
    LOCK(&sharing);
    VEC_EACH (other, &in_use)
        if (XXH128_isEqual((*other)->content, content)) {
            (*opened = *other)->users++;
            return FEEDLINE_OK;
        }
    struct hf_tokenizer *loaded = module.hf_load(json, size, REPLY(.error = error));
    malloc_trim(0); /* what parsing needed */
    if (!loaded)
        return error->status = FEEDLINE_INVALID;
    struct tokenizer *tokenizer = *opened = NEW(struct tokenizer);
    *tokenizer = (struct tokenizer){.loaded = loaded, .content = content, .users = 1};
    module.hf_special_ids(loaded, false, REPLY(.emit = keep_ids, .context = &tokenizer->before));
    module.hf_special_ids(loaded, true, REPLY(.emit = keep_ids, .context = &tokenizer->after));
    VEC_PUSH(&in_use, tokenizer);
    return FEEDLINE_OK;
}

void tokenizer_close(struct tokenizer *tokenizer)
{
    LOCK(&sharing);
    if (!tokenizer || --tokenizer->users)
        return;
    for (size_t i = 0; i < in_use.count; i++)
        if (in_use.items[i] == tokenizer)
            VEC_REMOVE(&in_use, i, 1);
    module.hf_free(tokenizer->loaded);
    VEC_FREE(&tokenizer->before);
    VEC_FREE(&tokenizer->after);
    free(tokenizer);
    malloc_trim(0); /* it may have had 300 MB, which another thread that loads it again could not reuse */
}

bool tokenizer_find_token(const struct tokenizer *tokenizer, const char *token, size_t size, uint32_t *id)
{
    AUTO(vec_cleanup) id_vec found = {0};
    module.hf_find_token(tokenizer->loaded, token, size, REPLY(.emit = keep_ids, .context = &found));
    if (found.count)
        *id = found.items[0];
    return found.count;
}

bool tokenizer_has_id(const struct tokenizer *tokenizer, uint32_t id)
{
    return module.hf_has_id(tokenizer->loaded, id);
}

struct id_run tokenizer_special_ids(const struct tokenizer *tokenizer, bool after)
{
    const id_vec *ids = after ? &tokenizer->after : &tokenizer->before;
    return (struct id_run){.items = ids->items, .count = ids->count};
}

struct long_text {
    const struct tokenizer *tokenizer;
    const char *text;
    size_t size;
    size_t start;      /* of the context of the piece that is next */
    id_vec piece;      /* from `start` to the cut */
    id_vec before_cut; /* the next piece's context */
    id_vec around_cut;
};

static void long_text_free(struct long_text *self)
{
    VEC_FREE(&self->piece);
    VEC_FREE(&self->before_cut);
    VEC_FREE(&self->around_cut);
}

static size_t character_at(const struct long_text *self, size_t at)
{
    while (at < self->size && text_continues_character(self->text[at]))
        at++;
    return MIN(at, self->size);
}

static bool encode_range(const struct long_text *self, size_t start, size_t end, id_vec *ids,
                         feedline_error *error)
{
    return module.hf_encode(self->tokenizer->loaded, self->text + start, end - start,
                            REPLY(.emit = keep_ids, .context = ids, .error = error));
}

static bool same_ids(const uint32_t *a, const uint32_t *b, size_t count)
{
    return memcmp(a, b, count * sizeof *a) == 0;
}

/* If so, `piece` and `before_cut` are this cut's. */
static bool is_sound_cut(struct long_text *self, size_t cut)
{
    const id_vec *before = &self->before_cut, *around = &self->around_cut, *piece = &self->piece;
    size_t context = character_at(self, cut - CONTEXT_BYTES);
    if (!encode_range(self, context, cut, &self->before_cut, NULL) ||
        !encode_range(self, context, character_at(self, cut + CONTEXT_BYTES), &self->around_cut, NULL) ||
        !before->count || around->count < before->count ||
        !same_ids(around->items, before->items, before->count))
        return false;
    /* The context begins anywhere, even within a word. By its end, that must make no difference. */
    size_t tail = howmany(before->count, 2);
    return encode_range(self, self->start, cut, &self->piece, NULL) && piece->count >= tail &&
           same_ids(piece->items + piece->count - tail, before->items + before->count - tail, tail);
}

static bool is_space(char byte)
{
    return byte == ' ' || byte == '\n' || byte == '\t' || byte == '\r';
}

/* Returns the text's size if the rest is one piece. No cut follows a space, which may belong to a far word.
 */
static size_t find_cut(struct long_text *self)
{
    for (size_t length = PIECE_BYTES; self->size - self->start > length + PIECE_BYTES / 2; length *= 2) {
        size_t at = self->start + length, end = MIN(at + length, self->size - CONTEXT_BYTES);
        for (int tried = 0; at < end && tried < TRIED_CUTS; at++) {
            bool ends_word = is_space(self->text[at]) ||
                             (length >= LONGEST_UNCUT_WORD && !text_continues_character(self->text[at]));
            if (!ends_word || is_space(self->text[at - 1]))
                continue;
            if (is_sound_cut(self, at))
                return at;
            tried++;
        }
    }
    return self->size;
}

static feedline_status encode_in_pieces(struct long_text *self, tokenizer_emit *emit, void *context,
                                        feedline_error *error)
{
    for (size_t dropped = 0;; dropped = self->before_cut.count) {
        size_t cut = find_cut(self);
        bool is_last = cut == self->size;
        if (is_last && !encode_range(self, self->start, cut, &self->piece, error))
            return FEEDLINE_BAD_RECORD;
        dropped = MIN(dropped, self->piece.count);
        self->start = is_last ? cut : character_at(self, cut - CONTEXT_BYTES);
        emit(context,
             (struct id_run){.items = self->piece.items + dropped, .count = self->piece.count - dropped},
             self->size - self->start);
        if (is_last)
            return FEEDLINE_OK;
    }
}

feedline_status tokenizer_encode(const struct tokenizer *tokenizer, const char *text, size_t size,
                                 tokenizer_emit *emit, void *context, feedline_error *error)
{
    if (size > PIECE_BYTES) {
        AUTO(long_text_free)
        struct long_text long_text = {.tokenizer = tokenizer, .text = text, .size = size};
        return encode_in_pieces(&long_text, emit, context, error);
    }
    bool encoded = module.hf_encode(tokenizer->loaded, text, size,
                                    REPLY(.emit = emit, .context = context, .error = error));
    return encoded ? FEEDLINE_OK : FEEDLINE_BAD_RECORD;
}
