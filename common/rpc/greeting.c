#include "common/rpc/greeting.h"

#include <inttypes.h>
#include <mbedtls/md.h>

#include "common/random.h"

#define PROOF_BYTES 32
#define TOKEN_SOURCES "FEEDLINE_TOKEN or --token-file"

static void say(struct outbox *outbox, enum frame_kind kind, const struct message_type *type,
                const void *message)
{
    feedline_error error;
    struct frame_header header = {.kind = kind, .serial = PROTOCOL_MAGIC};
    if (outbox_add(outbox, header, type, message, NULL, &error) != FEEDLINE_OK)
        abort(); /* these messages are far below any limit */
}

static void say_hello(struct greeting *greeting, struct outbox *outbox)
{
    uint8_t *nonce = greeting->is_server ? greeting->server_nonce : greeting->client_nonce;
    random_bytes(nonce, GREETING_NONCE_BYTES);
    struct hello hello = {
        .protocol = PROTOCOL_VERSION,
        .oldest_protocol = OLDEST_PROTOCOL_VERSION,
        .release = FEEDLINE_RELEASE,
        .role = greeting->is_server ? greeting->role : NULL,
        .nonce = {nonce, access_has_token(greeting->access) ? GREETING_NONCE_BYTES : 0},
    };
    say(outbox, FRAME_HELLO, &hello_type, &hello);
}

void greeting_begin(struct greeting *greeting, struct outbox *outbox)
{
    say_hello(greeting, outbox);
}

/* Each side signs under its own label, so that no proof can be played back to its maker. */
static void sign(const struct greeting *greeting, bool as_server, uint8_t proof[PROOF_BYTES])
{
    struct {
        char label[16];
        uint8_t client_nonce[GREETING_NONCE_BYTES], server_nonce[GREETING_NONCE_BYTES];
    } text;
    memcpy(text.label, as_server ? "feedline server" : "feedline client", sizeof text.label);
    memcpy(text.client_nonce, greeting->client_nonce, GREETING_NONCE_BYTES);
    memcpy(text.server_nonce, greeting->server_nonce, GREETING_NONCE_BYTES);
    const char *token = greeting->access->settings.token;
    if (mbedtls_md_hmac(mbedtls_md_info_from_type(MBEDTLS_MD_SHA256), (const uint8_t *)token, strlen(token),
                        (const uint8_t *)&text, sizeof text, proof) != 0)
        abort(); /* out of memory */
}

static void say_proof(const struct greeting *greeting, struct outbox *outbox)
{
    uint8_t signature[PROOF_BYTES];
    sign(greeting, greeting->is_server, signature);
    say(outbox, FRAME_PROOF, &proof_type, &(struct proof){{signature, sizeof signature}});
}

static feedline_status check_version(const struct greeting *greeting, const struct hello *peer,
                                     feedline_error *error)
{
    if (peer->protocol >= OLDEST_PROTOCOL_VERSION && peer->oldest_protocol <= PROTOCOL_VERSION)
        return FEEDLINE_OK;
    return FAIL(error, FEEDLINE_MISMATCH,
                "version mismatch: the %s is Feedline %.40s (protocol %" PRIu64 "), the %s is Feedline %s "
                "(protocol %d); upgrade the older one",
                greeting->is_server ? "caller" : "server", peer->release, peer->protocol,
                greeting->is_server ? "server" : "caller", FEEDLINE_RELEASE, PROTOCOL_VERSION);
}

static feedline_status check_tokens(bool server_has_one, bool client_has_one, feedline_error *error)
{
    if (server_has_one && !client_has_one)
        return FAIL(error, FEEDLINE_DENIED, "it requires a token, and none was given (" TOKEN_SOURCES ")");
    if (client_has_one && !server_has_one)
        return FAIL(error, FEEDLINE_DENIED, "a token was given (" TOKEN_SOURCES "), but it runs without one");
    return FEEDLINE_OK;
}

static feedline_status hear_client(struct greeting *greeting, const struct hello *client, bool certified,
                                   struct outbox *outbox, feedline_error *error)
{
    if (greeting->access->ca && !certified)
        return FAIL(
            error, FEEDLINE_DENIED,
            "it requires a valid TLS certificate from its own authority, and the caller's is missing, "
            "foreign or expired (--tls-cert, --tls-key)");
    TRY(check_version(greeting, client, error));
    TRY(check_tokens(access_has_token(greeting->access), client->nonce.size, error));
    say_hello(greeting, outbox);
    return FEEDLINE_OK;
}

static feedline_status hear_server(struct greeting *greeting, const struct hello *server,
                                   struct outbox *outbox, feedline_error *error)
{
    TRY(check_version(greeting, server, error));
    TRY(check_tokens(server->nonce.size, access_has_token(greeting->access), error));
    if (greeting->role && !text_equal(greeting->role, server->role))
        return FAIL(error, FEEDLINE_MISMATCH, "it is a %.40s, not a %s", server->role, greeting->role);
    /* The client proves first: a stranger must not get from a server something to test guesses against. */
    if (server->nonce.size)
        say_proof(greeting, outbox);
    return FEEDLINE_OK;
}

static feedline_status not_feedline(feedline_error *error)
{
    return FAIL(error, FEEDLINE_MISMATCH, "it does not speak Feedline's protocol");
}

static feedline_status hear_hello(struct greeting *greeting, const struct frame *frame, bool certified,
                                  struct outbox *outbox, feedline_error *error)
{
    AUTO(arena_free) struct arena arena = {0};
    struct hello peer;
    if (message_decode(&hello_type, frame->message, frame->header.message_size, &arena, &peer, error) ||
        (peer.nonce.size && peer.nonce.size != GREETING_NONCE_BYTES))
        return not_feedline(error);
    if (peer.nonce.size)
        memcpy(greeting->is_server ? greeting->client_nonce : greeting->server_nonce, peer.nonce.data,
               GREETING_NONCE_BYTES);
    TRY(greeting->is_server ? hear_client(greeting, &peer, certified, outbox, error)
                            : hear_server(greeting, &peer, outbox, error));
    greeting->has_hello = true;
    greeting->done = !access_has_token(greeting->access);
    return FEEDLINE_OK;
}

static bool equal_in_constant_time(const volatile uint8_t *a, const volatile uint8_t *b, size_t size)
{
    uint8_t difference = 0;
    for (size_t i = 0; i < size; i++)
        difference |= a[i] ^ b[i];
    return difference == 0;
}

bool rpc_access_is_token(const struct rpc_access *access, const char *given)
{
    size_t size = strlen(access->settings.token);
    return size && strlen(given) == size &&
           equal_in_constant_time((const uint8_t *)given, (const uint8_t *)access->settings.token, size);
}

static feedline_status hear_proof(struct greeting *greeting, const struct frame *frame, struct outbox *outbox,
                                  feedline_error *error)
{
    AUTO(arena_free) struct arena arena = {0};
    struct proof proof;
    if (message_decode(&proof_type, frame->message, frame->header.message_size, &arena, &proof, error))
        return not_feedline(error);
    uint8_t expected[PROOF_BYTES];
    sign(greeting, !greeting->is_server, expected);
    if (proof.signature.size != PROOF_BYTES ||
        !equal_in_constant_time(proof.signature.data, expected, PROOF_BYTES))
        return FAIL(error, FEEDLINE_DENIED, "its token differs from the one given (" TOKEN_SOURCES ")");
    if (greeting->is_server)
        say_proof(greeting, outbox);
    greeting->done = true;
    return FEEDLINE_OK;
}

feedline_status greeting_hear(struct greeting *greeting, const struct frame *frame, bool certified,
                              struct outbox *outbox, feedline_error *error)
{
    if (frame->header.serial != PROTOCOL_MAGIC)
        return not_feedline(error);
    if (frame->header.kind == FRAME_ERROR && !greeting->is_server)
        return fault_decode(frame, error);
    if (frame->header.kind != (greeting->has_hello ? FRAME_PROOF : FRAME_HELLO))
        return not_feedline(error);
    return greeting->has_hello ? hear_proof(greeting, frame, outbox, error)
                               : hear_hello(greeting, frame, certified, outbox, error);
}

feedline_status fault_decode(const struct frame *frame, feedline_error *error)
{
    AUTO(arena_free) struct arena arena = {0};
    struct fault fault;
    TRY(message_decode(&fault_type, frame->message, frame->header.message_size, &arena, &fault, error));
    /* A newer peer may have statuses that this release lacks. */
    bool known = fault.status > FEEDLINE_OK && fault.status <= FEEDLINE_CANCELLED;
    return error_set(error, known ? (feedline_status)fault.status : FEEDLINE_FAILED, "%s", fault.message);
}
