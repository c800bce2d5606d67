"""decode_audio."""

import io
import struct

import av
import numpy as np
import pytest
import soundfile
from decoders import complaints, sounds
from images import files, op
from recordings import (
    SOUND_FORMS,
    SOUND_TRACKS,
    add_sound,
    film,
    recording,
    sweep,
    thorough,
    tones,
    with_sound,
)
from stored import archive, tars

FORMS = [*SOUND_FORMS, *SOUND_TRACKS]
LOSSLESS = {"wav", "wav16", "rf64", "aiff", "flac", "flac in mkv"}
DECODE = op("decode_audio")
SWEEP = sweep(48_048, 48000)  # MP4 states its length in milliseconds


def rms(wave):
    return np.sqrt(np.mean(np.square(wave)))


def start_of(clip, whole):
    size = len(whole) + len(clip)
    return np.fft.irfft(np.fft.rfft(whole, size) * np.fft.rfft(clip, size).conj()).argmax()


@pytest.fixture(scope="module")
def saved():
    return {form: recording(SWEEP, 48000, form) for form in FORMS}


def test_every_format_gives_its_sound_with_no_sample_added_or_lost(run, saved):
    for form, wave in zip(FORMS, sounds(run, saved.values()), strict=True):
        assert wave.dtype == np.float32
        # Matroska does not say how much of AAC's last frame is padding.
        assert 0 <= len(wave) - len(SWEEP) < (1024 if form == "aac in mkv" else 1), form
        assert rms(wave[: len(SWEEP)] - SWEEP) < (3e-5 if form in LOSSLESS else 0.02), form


@pytest.mark.parametrize("rate", [thorough(48000), 16000])
def test_a_clip_is_that_part_of_the_whole(run, saved, rate):
    wholes, size = sounds(run, saved.values(), rate=rate), rate // 4
    for place in ["first", "middle"]:
        clips = sounds(run, saved.values(), rate=rate, seconds=0.25, clip=place)
        for form, whole, clip in zip(FORMS, wholes, clips, strict=True):
            start = (len(whole) - size) // 2 if place == "middle" else 0
            assert clip.shape == (size,), form
            assert rms(clip - whole[start : start + size]) <= (0 if form in LOSSLESS else 2e-3), form


def test_random_clips_come_from_anywhere_and_repeat(run):
    ramp = np.arange(20, dtype=np.float32) / 32
    source = files(run, [recording(ramp, 8000)] * 100)
    samples = run.at_any_split_size(source, op("decode_audio", seconds=16 / 8000))
    starts = [int(sample["data"][0] * 32) for sample in samples]
    assert set(starts) == {0, 1, 2, 3, 4}
    assert starts[:6] == [0, 4, 3, 4, 0, 3]  # in every release
    assert all((s["data"] == ramp[at : at + 16]).all() for s, at in zip(samples, starts, strict=True))
    assert (sounds(run, [recording(ramp, 8000)], seconds=5)[0] == ramp).all()


@pytest.mark.parametrize("rate", [16000, thorough(22050), thorough(44100)])
def test_resampling_keeps_what_the_new_rate_can_hold_and_nothing_else(run, rate):
    sources = [8000, 11025, 22254, 32000, 44101, 48000, 96000]
    cases = [(source, share * min(source, rate) / 2) for source in sources for share in (0.1, 0.9)]
    cases += [
        (source, rate / 2 * share)
        for source in sources[3:]
        for share in (1.003, 1.08)
        if source > 1.08 * rate
    ]
    contents = [recording(tones(source // 8, source, pitch), source) for source, pitch in cases]
    for (source, pitch), wave in zip(cases, sounds(run, contents, rate=rate), strict=True):
        assert len(wave) == -(-(source // 8) * rate // source)
        expected = tones(len(wave), rate, pitch) * (pitch < rate / 2)
        assert np.abs(wave - expected)[500:-500].max() < 1e-5, (source, pitch)


def test_a_sound_does_not_depend_on_the_rates_that_came_before_it(run):
    """There are more rates here than a worker keeps the weights of."""
    contents = [recording(tones(500, rate, 440), rate) for rate in range(17_000, 37_000, 1000)]
    forth, back = (sounds(run, each, rate=16000) for each in (contents, contents[::-1]))
    assert [wave.tobytes() for wave in forth] == [wave.tobytes() for wave in reversed(back)]


def test_channels_are_kept_averaged_or_repeated(run):
    stereo, surround = tones(30000, 48000, 300, 500), tones(3000, 48000, 100, 200, 300, 400, 500, 600)
    contents = [recording(stereo, 48000, form) for form in ("wav", "mp3", "aac in mp4", "opus in webm")]
    for kept, mean in zip(sounds(run, contents, channels=2), sounds(run, contents), strict=True):
        assert rms(kept - stereo) < 0.02
        np.testing.assert_allclose(mean, kept.mean(1), atol=1e-7)
    resampled = sounds(run, [contents[0], recording(stereo[:, 1], 48000)], channels=2, rate=16000)
    assert (resampled[1] == resampled[0][:, 1:]).all()
    assert (sounds(run, [recording(surround, 48000)], channels=6)[0] == surround).all()
    assert (
        "6 channels, which cannot be mixed to 2"
        in complaints(run, [recording(surround, 48000)], DECODE | {"channels": 2})[0]
    )


@pytest.mark.parametrize(
    ("form", "codec", "track"), [("mp4", "h264", "aac"), thorough("webm", "vp9", "libopus")]
)
def test_the_sound_of_a_film(run, form, codec, track):
    for frames in (10, 50):  # it ends before the sound, or after
        data = with_sound(film(frames, codec, form), SWEEP, 48000, form, track)
        assert rms(sounds(run, [data])[0] - SWEEP) < 0.02
        assert start_of(sounds(run, [data], seconds=0.25, clip="middle")[0], SWEEP) == 18024


def test_a_gap_in_a_recording_is_silence(run):
    with av.open(out := io.BytesIO(), "w", format="webm") as container:
        packets = add_sound(container, "libopus", SWEEP, 48000)
        container.mux(packets[:20] + packets[40:])
    (wave,) = sounds(run, [out.getvalue()])
    assert not wave[20_000:38_000].any()
    assert rms(wave[43_000:] - SWEEP[43_000:]) < 0.02


@pytest.mark.heavy
def test_files_as_people_save_them(run, saved):
    tag = b"ID3\4\0\0\0\0\1\0" + bytes(128)
    size_at = saved["wav16"].index(b"data") + 4
    piped_wav = saved["wav16"][:size_at] + b"\xff" * 4 + saved["wav16"][size_at + 4 :]
    piped_flac = saved["flac"][:22] + bytes(4) + saved["flac"][26:]
    same = [
        ("wav16", piped_wav),
        ("wav16", saved["wav16"] + b"LIST\4\0\0\0INFO"),
        ("flac", piped_flac),
        ("flac", tag + saved["flac"]),
        ("flac", saved["flac"] + b"TAG" + bytes(125)),
        ("vorbis", saved["vorbis"] + b"TAG" + bytes(125)),
        ("mp3", tag + bytes(50) + saved["mp3"] + b"TAG" + bytes(125)),
        ("aac in mp4", saved["aac in mp4"] + b"what a camera adds"),
        ("opus in webm", recording(SWEEP, 48000, "opus in webm", {"live": "1"})),
    ]
    for settings in [{}, {"seconds": 0.25, "clip": "middle"}]:
        clean = sounds(run, [saved[form] for form, _ in same], **settings)
        for (form, _), wave, expected in zip(
            same, sounds(run, [data for _, data in same], **settings), clean, strict=True
        ):
            np.testing.assert_array_equal(wave, expected, form)


def bare_mp3(wave):
    with av.open(out := io.BytesIO(), "w", format="mp3", options={"write_xing": "0"}) as container:
        container.mux(add_sound(container, "libmp3lame", wave, 48000))
    return out.getvalue()


def test_an_mp3_without_a_header_is_measured(run):
    assert 0 <= len(sounds(run, [bare_mp3(SWEEP)])[0]) - len(SWEEP) < 3 * 1152


@pytest.mark.parametrize("step", [thorough(DECODE), DECODE | {"seconds": 0.1, "clip": "first"}])
def test_a_file_that_is_cut_off_is_a_bad_record(run, saved, step):
    wholes = [*saved.values(), bare_mp3(SWEEP), recording(SWEEP, 48000, "opus in webm", {"live": "1"})]
    cuts = [data[:size] for data in wholes for size in (30, len(data) // 2 + 1, len(data) - 7)]
    skipping = run(files(run, cuts), step, on_error="skip")
    assert [sample["path"][-7:] for sample in skipping] == []
    for words in complaints(run, cuts[1:24:3], step):
        assert "000.bin" in words
        assert "cut off" in words


def test_a_damaged_flac_frame_is_noticed(run, saved):
    data = bytearray(saved["flac"])
    data[len(data) // 2] ^= 0x10
    assert "damaged" in complaints(run, [data], DECODE)[0]


def wav_header(rate, channels, size):
    shape = struct.pack("<IHHIIHH", 16, 1, channels, rate, rate * channels, channels, 8)
    return b"RIFF" + struct.pack("<I", 36 + size) + b"WAVEfmt " + shape + b"data" + struct.pack("<I", size)


def test_what_is_no_sound_or_past_a_limit_is_named(run, saved):
    endless_flac = saved["flac"][:22] + b"\xff" * 4 + saved["flac"][26:]
    cases = {
        "is empty": b"",
        "of no known format": b"<html>Not found</html>",
        "a playlist": b"#EXTM3U\n#EXTINF:1,\n000.bin\n",
        "has no audio stream": film(2),
        "has no samples": wav_header(8000, 1, 0),
        "several streams": saved["vorbis"] + recording(SWEEP, 48000, "vorbis"),
        "the limit is 768000": wav_header(1_000_000, 1, 8) + bytes(8),
        "the limit is 64": wav_header(8000, 100, 100) + bytes(100),
        "lasts 89479 seconds, and the limit is 14400": endless_flac,
        "the limit for a file is 360000": wav_header(1, 1, 400_000) + bytes(400_000),
        "would have 1920000000 bytes": wav_header(1, 1, 10_000) + bytes(10_000),
    }
    for words, said in zip(cases, complaints(run, cases.values(), DECODE | {"rate": 48000}), strict=True):
        assert words in said


@pytest.mark.parametrize("form", ["wav", "flac"])
def test_a_clip_of_a_large_remote_file_fetches_only_its_part(run, store, form):
    data = recording(np.random.default_rng(0).uniform(-1, 1, 3_000_000).astype(np.float32), 16000, form)
    url = store.put("long", data)
    (sample,) = run({"type": "files", "files": [url]}, op("decode_audio", seconds=1, clip="middle"))
    assert (sample["data"] == soundfile.read(io.BytesIO(data), 16000, 1_492_000, dtype="float32")[0]).all()
    assert store.downloaded < len(data) / 5


def test_large_members_of_a_tar_are_clipped_or_else_arrive_whole(run, tmp_path):
    wave = np.random.default_rng(0).uniform(-1, 1, 600_000).astype(np.float32)
    data = recording(wave, 16000)
    (tmp_path / "a.tar").write_bytes(
        archive([data], "data")[: 512 + -(-len(data) // 512) * 512] + archive([data], "other")
    )
    (sample,) = run(tars("a.tar"), op("decode_audio", seconds=1, clip="middle"))
    assert (sample["data"] == wave[292_000:308_000]).all()
    assert sample["other"] == data
