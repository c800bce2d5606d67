"""The operators' methods. `./dev generate` writes this file from schema/steps."""

# fmt: off
# ruff: noqa
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any, Generic, Literal, TypeVar

from .. import _settings
from .._settings import DType, Fields, Files, Name, Path

Chained = TypeVar("Chained")


class _Operators(Generic[Chained]):
    __slots__ = ()

    def apply(self, op: str, /, **settings: Any) -> Chained:
        raise NotImplementedError

    def batch(
        self,
        size: int,
        *,
        drop_remainder: bool = False,
        pad: Mapping[str, Any] | Mapping[int, Any] | None = None,
        pad_to: int | Mapping[str, int] | Mapping[int, int] | None = None,
        max_wait: float = 1,
        jagged: Name | Iterable[Name] | None = None,
    ) -> Chained:
        """Stacks samples into batches. Comes last. Only an epoch's end has short batches.

        Strings, bytes and ragged fields become lists.

        Args:
            size: Samples in one rank's batch.
            drop_remainder: Whether to drop an epoch's last step if it is not full.
            pad: The fields to pad to the batch's longest, each with the value to pad it with.
            pad_to: Pads the first dimension to this length instead: one number for all padded fields, or
                one for each.
            max_wait: For streams: seconds after which a short batch is delivered.
            jagged: Fields that each arrive as all their values end to end, with `FIELD.offsets`: where each
                sample's begin, and then their number.
        """
        return self.apply("batch", **{
            "size": size,
            "drop_remainder": drop_remainder,
            "pad": _settings.by_name(pad, _settings.item),
            "pad_to": _settings.by_name(pad_to),
            "max_wait": max_wait,
            "jagged": _settings.names(jagged),
        })

    def batch_by_key(
        self,
        field: Name,
        size: int,
        *,
        pad: Mapping[str, Any] | Mapping[int, Any] | None = None,
        window: int | None = None,
    ) -> Chained:
        """Batches samples that agree in a field, such as an aspect-ratio bucket. Use it instead of `batch`.

        At the end of each window, the samples left over for each value make a short batch.

        Args:
            field: The field that a batch's samples agree in.
            size: Samples in one rank's batch.
            pad: The fields to pad to the batch's longest, each with the value to pad it with.
            window: How many source records it sees at a time. By default 16 times `size`, and at least
                1024.
        """
        return self.apply("batch_by_key", **{
            "field": _settings.name(field),
            "size": size,
            "pad": _settings.by_name(pad, _settings.item),
            "window": window,
        })

    def batch_by_length(
        self,
        field: Name,
        budget: float,
        *,
        pad: Mapping[str, Any] | Mapping[int, Any] | None = None,
        window: int | None = None,
    ) -> Chained:
        """Batches samples of similar length, as many as fit `budget` with their padding. Use it instead of `batch`.

        A sample that is over the budget alone is a bad record.

        Args:
            field: The field whose length counts, as for `filter`; or a single number, such as a duration.
            budget: The most that one rank's batch may hold: rows times the longest.
            pad: The fields to pad to the batch's longest, each with the value to pad it with.
            window: How many source records it sorts at a time. By default a quarter of the budget, from
                4096 to 16384. For sound it is 1024: if the field is a single number or floats, or the
                budget is over 524288.
        """
        return self.apply("batch_by_length", **{
            "field": _settings.name(field),
            "budget": budget,
            "pad": _settings.by_name(pad, _settings.item),
            "window": window,
        })

    def cast(
        self,
        field: Name | Sequence[Name],
        dtype: DType,
    ) -> Chained:
        """Changes a field's dtype: number to number, text to number, or between bytes and string.

        A value that does not fit is an error.

        Args:
            field: The field or fields to change.
            dtype: Its new dtype.
        """
        return self.apply("cast", **{
            "field": _settings.each(field, _settings.name),
            "dtype": _settings.dtype(dtype),
        })

    def center_crop(
        self,
        field: Name,
        size: int | Sequence[int],
        *,
        images: Name | Sequence[Name] | None = None,
        masks: Name | Sequence[Name] | None = None,
        boxes: Name | Sequence[Name] | None = None,
        box_fields: Name | Sequence[Name] | None = None,
        mask_fill: float = 255,
    ) -> Chained:
        """Keeps the middle of an image.

        Args:
            field: The image.
            size: `[height, width]`, or one number for a square.
            images: Further images of the same size, which get the same geometry.
            masks: Masks, which get the same geometry. Their values are never blended.
            boxes: Fields of `[n, 4]`: x1, y1, x2, y2 in pixels. They are clamped, and empty ones dropped.
            box_fields: Fields with a row for each box, which is dropped with it.
            mask_fill: What masks are padded with.
        """
        return self.apply("center_crop", **{
            "field": _settings.name(field),
            "size": size,
            "images": _settings.each(images, _settings.name),
            "masks": _settings.each(masks, _settings.name),
            "boxes": _settings.each(boxes, _settings.name),
            "box_fields": _settings.each(box_fields, _settings.name),
            "mask_fill": mask_fill,
        })

    def color_jitter(
        self,
        field: Name,
        brightness: float | Sequence[float] | None = None,
        contrast: float | Sequence[float] | None = None,
        saturation: float | Sequence[float] | None = None,
        hue: float | Sequence[float] | None = None,
        probability: float = 1,
    ) -> Chained:
        """Changes brightness, contrast, saturation and hue by random amounts, in a random order.

        Args:
            field: The image.
            brightness: The least and the greatest factor, or how far they are from 1.
            contrast: The least and the greatest factor, or how far they are from 1.
            saturation: The least and the greatest factor, or how far they are from 1.
            hue: The least and the greatest shift, as shares of the circle, or how far they are from 0.
            probability: The chance that an image is changed.
        """
        return self.apply("color_jitter", **{
            "field": _settings.name(field),
            "brightness": brightness,
            "contrast": contrast,
            "saturation": saturation,
            "hue": hue,
            "probability": probability,
        })

    def copy(
        self,
        field: Name,
        to: Name,
    ) -> Chained:
        """Adds a copy of a field. Copies of a decoded image are views that share its decoding.

        Args:
            field: The field to copy.
            to: The copy's name.
        """
        return self.apply("copy", **{
            "field": _settings.name(field),
            "to": _settings.name(to),
        })

    def decode_audio(
        self,
        field: Name,
        rate: int | None = None,
        *,
        channels: int = 1,
        seconds: float | None = None,
        clip: Literal["random", "first", "middle"] = "random",
    ) -> Chained:
        """Decodes WAV, AIFF, FLAC, Ogg or MP3, or the sound of an MP4, WebM or Matroska file, to float32.

        The result is `[samples]` for one channel, and otherwise `[samples, channels]`.

        Args:
            field: The file's bytes.
            rate: Samples a second. Without it, each file keeps its own.
            channels: Channels in the result. With 1, it is the mean of the file's.
            seconds: Takes a clip of at most this long.
            clip: Where that clip lies.
        """
        return self.apply("decode_audio", **{
            "field": _settings.name(field),
            "rate": rate,
            "channels": channels,
            "seconds": seconds,
            "clip": clip,
        })

    def decode_image(
        self,
        field: Name,
        *,
        channels: Literal[1, 3] = 3,
        exif: bool = False,
        unchanged: bool = False,
    ) -> Chained:
        """Decodes a JPEG, PNG, WebP, GIF, BMP, TIFF, PNM or AVIF image to uint8 `[height, width, channels]`.

        Args:
            field: The file's bytes.
            channels: 1 for grey, or 3 for RGB.
            exif: Whether to turn the image as its EXIF orientation says.
            unchanged: Gives the stored values and channels instead: palette indexes, 16 bits, alpha.
        """
        return self.apply("decode_image", **{
            "field": _settings.name(field),
            "channels": channels,
            "exif": exif,
            "unchanged": unchanged,
        })

    def decode_npy(
        self,
        field: Name,
    ) -> Chained:
        """Replaces the bytes of a `.npy` file with its array.

        Args:
            field: The file's bytes.
        """
        return self.apply("decode_npy", **{
            "field": _settings.name(field),
        })

    def decode_video(
        self,
        field: Name,
        frames: int,
        *,
        stride: int = 1,
        fps: float | None = None,
        clip: Literal["random", "first", "middle", "spread"] = "random",
    ) -> Chained:
        """Decodes a clip of an MP4, WebM or Matroska video to uint8 `[frames, height, width, 3]`.

        A video that is too short repeats its last frame. An image operator that follows treats all frames alike.

        Args:
            field: The file's bytes.
            frames: The number of frames in the clip.
            stride: Takes every so many frames: 4 is every fourth.
            fps: Counts frames as if the video had this many a second.
            clip: Where the clip lies. `spread` goes from the first frame to the last, whatever the stride.
        """
        return self.apply("decode_video", **{
            "field": _settings.name(field),
            "frames": frames,
            "stride": stride,
            "fps": fps,
            "clip": clip,
        })

    def gaussian_blur(
        self,
        field: Name,
        kernel_size: int | Sequence[int],
        sigma: float | Sequence[float] = (0.1, 2.0),
        probability: float = 1,
    ) -> Chained:
        """Blurs an image with a Gaussian of random width.

        Args:
            field: The image.
            kernel_size: An odd number of pixels, or `[width, height]`.
            sigma: The least and the greatest standard deviation, or the only one.
            probability: The chance that an image is changed.
        """
        return self.apply("gaussian_blur", **{
            "field": _settings.name(field),
            "kernel_size": kernel_size,
            "sigma": sigma,
            "probability": probability,
        })

    def group_by_length(
        self,
        field: Name,
        group: int,
        *,
        window: int = 1024,
    ) -> Chained:
        """Reorders each window so that every `group` of samples has similar lengths.

        Args:
            field: The field whose length counts, as for `filter`; or a single number, such as a duration.
            group: Samples in a group: the batch size times the number of ranks.
            window: How many source records it sees at a time.
        """
        return self.apply("group_by_length", **{
            "field": _settings.name(field),
            "group": group,
            "window": window,
        })

    def hash(
        self,
        field: Name | Sequence[Name],
        buckets: int,
    ) -> Chained:
        """Replaces each text or integer with its bucket, as int64.

        That is XXH3-64 of the text, or of the integer's 8 little-endian bytes, modulo `buckets`.

        Args:
            field: The field or fields to replace.
            buckets: The number of buckets.
        """
        return self.apply("hash", **{
            "field": _settings.each(field, _settings.name),
            "buckets": buckets,
        })

    def length(
        self,
        field: Name,
        into: Name,
        axis: int = 0,
    ) -> Chained:
        """Adds a field's length, as int64: an array's along an axis, a string's characters, or a number of bytes.

        Args:
            field: The field to measure.
            into: The new field.
            axis: The dimension to measure; -1 is the last.
        """
        return self.apply("length", **{
            "field": _settings.name(field),
            "into": _settings.name(into),
            "axis": axis,
        })

    def lookup(
        self,
        field: Name | Sequence[Name],
        vocabulary: Path,
        default: int | None = None,
    ) -> Chained:
        """Replaces each text or integer with the number of its line in a vocabulary, from 0, as int64.

        Args:
            field: The field or fields to replace.
            vocabulary: A text file in UTF-8, with one value on each line.
            default: The number for a value that is not there. Without it, such a value is a bad record.
        """
        return self.apply("lookup", **{
            "field": _settings.each(field, _settings.name),
            "vocabulary": vocabulary,
            "default": default,
        })

    def mel_spectrogram(
        self,
        field: Name,
        rate: int,
        *,
        fft: int = 400,
        hop: int = 160,
        mels: int = 80,
        log: bool = True,
    ) -> Chained:
        """Turns float32 `[samples]` into `[frames, mels]`, as Whisper's front end does before it scales them.

        Args:
            field: The sound.
            rate: The sound's sample rate.
            fft: Samples in a frame's window.
            hop: Samples from one frame to the next.
            mels: Bands, from 0 to half the rate.
            log: Whether to take log10 of the power, or of 1e-10 if that is more.
        """
        return self.apply("mel_spectrogram", **{
            "field": _settings.name(field),
            "rate": rate,
            "fft": fft,
            "hop": hop,
            "mels": mels,
            "log": log,
        })

    def normalize(
        self,
        field: Name,
        mean: float | Sequence[float],
        std: float | Sequence[float],
        *,
        dtype: DType = "float32",
        layout: Literal["hwc", "chw"] = "hwc",
    ) -> Chained:
        """Turns a uint8 image into (x / 255 - mean) / std.

        Args:
            field: The image.
            mean: A number for each channel, or one for all.
            std: A number for each channel, or one for all.
            dtype: The result's dtype.
            layout: Channels last or first.
        """
        return self.apply("normalize", **{
            "field": _settings.name(field),
            "mean": mean,
            "std": std,
            "dtype": _settings.dtype(dtype),
            "layout": layout,
        })

    def pack(
        self,
        field: Name | Sequence[Name],
        length: int,
        *,
        window: int = 1024,
        whole: bool = False,
        pad: float | Mapping[str, Any] | Mapping[int, Any] | None = None,
        shuffle: bool = False,
    ) -> Chained:
        """Joins sequences into rows of `length`: in order and splitting them across rows, or `whole`.

        Yields only the packed fields, `segment_ids` (0 is padding) and `positions` (int32). Each window's last row is
        padded.

        Args:
            field: The sequences: lists of numbers. Several fields of equal lengths are packed alike.
            length: Items in a row.
            window: How many source records it sees at a time.
            whole: Whether to fit sequences into rows without cutting any. A longer one is then a bad
                record.
            pad: What to pad with, in place of 0. For several fields it is required, and gives each one's
                value.
            shuffle: Whether to mix each window's rows.
        """
        return self.apply("pack", **{
            "field": _settings.each(field, _settings.name),
            "length": length,
            "window": window,
            "whole": whole,
            "pad": _settings.item(_settings.by_name(pad, _settings.item)),
            "shuffle": shuffle,
        })

    def parse_example(
        self,
        fields: Fields | None = None,
        *,
        sequences: Fields | None = None,
        field: Name = "record",
    ) -> Chained:
        """Replaces a tf.Example or tf.SequenceExample with its features.

        Args:
            fields: The features, or the context's, to take.
            sequences: The feature lists to take; `shape` is that of one step.
            field: The serialised message.
        """
        return self.apply("parse_example", **{
            "fields": _settings.fields(fields),
            "sequences": _settings.fields(sequences),
            "field": _settings.name(field),
        })

    def parse_json(
        self,
        field: Name,
        fields: Fields,
    ) -> Chained:
        """Replaces a JSON object with its members.

        Args:
            field: The JSON text, as a string or bytes.
            fields: The members to take.
        """
        return self.apply("parse_json", **{
            "field": _settings.name(field),
            "fields": _settings.fields(fields),
        })

    def rand_augment(
        self,
        field: Name,
        num_ops: int = 2,
        magnitude: int = 9,
        num_magnitude_bins: int = 31,
        interpolation: Literal["nearest", "bilinear"] = "nearest",
        fill: float | Sequence[float] | None = None,
    ) -> Chained:
        """RandAugment: makes several random changes of one magnitude.

        Args:
            field: The image.
            num_ops: How many changes to make.
            magnitude: From 0 to one less than `num_magnitude_bins`.
            num_magnitude_bins: How many magnitudes there are.
            interpolation: The filter for shearing and turning.
            fill: For what comes from outside the image: a level, or one for each channel. Without it,
                black.
        """
        return self.apply("rand_augment", **{
            "field": _settings.name(field),
            "num_ops": num_ops,
            "magnitude": magnitude,
            "num_magnitude_bins": num_magnitude_bins,
            "interpolation": interpolation,
            "fill": fill,
        })

    def random_crop(
        self,
        field: Name,
        size: int | Sequence[int],
        *,
        padding: int = 0,
        images: Name | Sequence[Name] | None = None,
        masks: Name | Sequence[Name] | None = None,
        boxes: Name | Sequence[Name] | None = None,
        box_fields: Name | Sequence[Name] | None = None,
        mask_fill: float = 255,
    ) -> Chained:
        """Keeps a random part of an image.

        Args:
            field: The image.
            size: `[height, width]`, or one number for a square.
            padding: Black pixels to add on every side first.
            images: Further images of the same size, which get the same geometry.
            masks: Masks, which get the same geometry. Their values are never blended.
            boxes: Fields of `[n, 4]`: x1, y1, x2, y2 in pixels. They are clamped, and empty ones dropped.
            box_fields: Fields with a row for each box, which is dropped with it.
            mask_fill: What masks are padded with.
        """
        return self.apply("random_crop", **{
            "field": _settings.name(field),
            "size": size,
            "padding": padding,
            "images": _settings.each(images, _settings.name),
            "masks": _settings.each(masks, _settings.name),
            "boxes": _settings.each(boxes, _settings.name),
            "box_fields": _settings.each(box_fields, _settings.name),
            "mask_fill": mask_fill,
        })

    def random_erasing(
        self,
        field: Name,
        probability: float = 0.5,
        scale: Sequence[float] = (0.02, 0.33),
        ratio: Sequence[float] = (0.3, 3.3),
        value: Literal["random"] | float | Sequence[float] = 0,
    ) -> Chained:
        """Paints over a random rectangle. It may follow `normalize`, in either layout.

        Args:
            field: The image.
            probability: The chance that an image is changed.
            scale: The least and the greatest share of the image's area.
            ratio: The least and the greatest height over width.
            value: A number, one for each channel, or "random" for noise.
        """
        return self.apply("random_erasing", **{
            "field": _settings.name(field),
            "probability": probability,
            "scale": scale,
            "ratio": ratio,
            "value": value,
        })

    def random_flip(
        self,
        field: Name,
        *,
        probability: float = 0.5,
        images: Name | Sequence[Name] | None = None,
        masks: Name | Sequence[Name] | None = None,
        boxes: Name | Sequence[Name] | None = None,
        box_fields: Name | Sequence[Name] | None = None,
    ) -> Chained:
        """Mirrors an image left to right, at random.

        Args:
            field: The image.
            probability: The chance that an image is flipped.
            images: Further images of the same size, which get the same geometry.
            masks: Masks, which get the same geometry. Their values are never blended.
            boxes: Fields of `[n, 4]`: x1, y1, x2, y2 in pixels. They are clamped, and empty ones dropped.
            box_fields: Fields with a row for each box, which is dropped with it.
        """
        return self.apply("random_flip", **{
            "field": _settings.name(field),
            "probability": probability,
            "images": _settings.each(images, _settings.name),
            "masks": _settings.each(masks, _settings.name),
            "boxes": _settings.each(boxes, _settings.name),
            "box_fields": _settings.each(box_fields, _settings.name),
        })

    def random_grayscale(
        self,
        field: Name,
        probability: float = 0.1,
    ) -> Chained:
        """Makes an image grey, at random. It keeps its channels.

        Args:
            field: The image.
            probability: The chance that an image is changed.
        """
        return self.apply("random_grayscale", **{
            "field": _settings.name(field),
            "probability": probability,
        })

    def random_resized_crop(
        self,
        field: Name,
        size: int | Sequence[int],
        *,
        scale: Sequence[float] = (0.08, 1.0),
        ratio: Sequence[float] = (0.75, 1.3333333333333333),
        interpolation: Literal["bilinear", "bicubic", "nearest"] = "bilinear",
        images: Name | Sequence[Name] | None = None,
        masks: Name | Sequence[Name] | None = None,
        boxes: Name | Sequence[Name] | None = None,
        box_fields: Name | Sequence[Name] | None = None,
    ) -> Chained:
        """Crops a random area of an image and resizes it, with torchvision's distribution.

        Args:
            field: The image.
            size: `[height, width]`, or one number for a square.
            scale: The least and the greatest share of the image's area.
            ratio: The least and the greatest width over height.
            interpolation: Pillow's filter of that name. `nearest` takes any numbers.
            images: Further images of the same size, which get the same geometry.
            masks: Masks, which get the same geometry. Their values are never blended.
            boxes: Fields of `[n, 4]`: x1, y1, x2, y2 in pixels. They are clamped, and empty ones dropped.
            box_fields: Fields with a row for each box, which is dropped with it.
        """
        return self.apply("random_resized_crop", **{
            "field": _settings.name(field),
            "size": size,
            "scale": scale,
            "ratio": ratio,
            "interpolation": interpolation,
            "images": _settings.each(images, _settings.name),
            "masks": _settings.each(masks, _settings.name),
            "boxes": _settings.each(boxes, _settings.name),
            "box_fields": _settings.each(box_fields, _settings.name),
        })

    def random_solarize(
        self,
        field: Name,
        threshold: float,
        probability: float = 0.5,
    ) -> Chained:
        """Inverts an image's brighter levels, at random.

        Args:
            field: The image.
            threshold: The lowest level to invert.
            probability: The chance that an image is changed.
        """
        return self.apply("random_solarize", **{
            "field": _settings.name(field),
            "threshold": threshold,
            "probability": probability,
        })

    def rename(
        self,
        fields: Mapping[str, Name] | Mapping[int, Name],
    ) -> Chained:
        """Renames fields, all at once, so two may swap names.

        Several old names may lead to one new name: the first that a sample has is taken, and the others are dropped.

        Args:
            fields: From old names to new.
        """
        return self.apply("rename", **{
            "fields": _settings.by_name(fields, _settings.name),
        })

    def resample(
        self,
        weights: Literal["balanced"] | Path,
        samples: int | None = None,
    ) -> Chained:
        """Draws records with replacement, by their weights, and anew in each epoch. Use it instead of `shuffle`.

        Args:
            weights: A `.npy` file with one for each record, or "balanced" for the classes of an
                `image_folder`.
            samples: Draws in an epoch. Without it, as many as there are records.
        """
        return self.apply("resample", **{
            "weights": weights,
            "samples": samples,
        })

    def resize(
        self,
        field: Name,
        size: int | Sequence[int],
        *,
        interpolation: Literal["bilinear", "bicubic", "nearest"] = "bilinear",
        images: Name | Sequence[Name] | None = None,
        masks: Name | Sequence[Name] | None = None,
        boxes: Name | Sequence[Name] | None = None,
        box_fields: Name | Sequence[Name] | None = None,
    ) -> Chained:
        """Resizes an image with an antialiased filter, as Pillow does.

        Args:
            field: The image.
            size: `[height, width]`, or one number for the shorter side.
            interpolation: Pillow's filter of that name. `nearest` takes any numbers.
            images: Further images of the same size, which get the same geometry.
            masks: Masks, which get the same geometry. Their values are never blended.
            boxes: Fields of `[n, 4]`: x1, y1, x2, y2 in pixels. They are clamped, and empty ones dropped.
            box_fields: Fields with a row for each box, which is dropped with it.
        """
        return self.apply("resize", **{
            "field": _settings.name(field),
            "size": size,
            "interpolation": interpolation,
            "images": _settings.each(images, _settings.name),
            "masks": _settings.each(masks, _settings.name),
            "boxes": _settings.each(boxes, _settings.name),
            "box_fields": _settings.each(box_fields, _settings.name),
        })

    def select(
        self,
        fields: Name | Iterable[Name],
    ) -> Chained:
        """Keeps some fields and drops the rest.

        Args:
            fields: The fields to keep.
        """
        return self.apply("select", **{
            "fields": _settings.names(fields),
        })

    def shuffle(
        self,
        *,
        shards: int | None = None,
    ) -> Chained:
        """Shuffles all records, exactly, and anew in each epoch. Comes first, or after the step that chooses them.

        Args:
            shards: Shuffles the files instead, and then the records within this many files at a time.
        """
        return self.apply("shuffle", **{
            "shards": shards,
        })

    def slice(
        self,
        start: int = 0,
        stop: int | None = None,
    ) -> Chained:
        """Keeps a range of the source's records. Comes first.

        Args:
            start: The first record to keep.
            stop: One past the last. Without it, the source's end.
        """
        return self.apply("slice", **{
            "start": start,
            "stop": stop,
        })

    def stack(
        self,
        fields: Name | Iterable[Name],
        into: Name,
    ) -> Chained:
        """Replaces single numbers of one dtype with one vector.

        Args:
            fields: The numbers, in the vector's order.
            into: The new field.
        """
        return self.apply("stack", **{
            "fields": _settings.names(fields),
            "into": _settings.name(into),
        })

    def tokenize(
        self,
        field: Name,
        tokenizer: Path,
        *,
        eos: int | str | None = None,
        add_special_tokens: bool = True,
    ) -> Chained:
        """Replaces a text with its tokens' ids (int32), exactly as Hugging Face's `tokenizers` gives them.

        Args:
            field: The text: a string, or bytes that are UTF-8.
            tokenizer: A `tokenizer.json`. Its own padding and truncation are ignored.
            eos: A token, as its text or its id, that is added to each document that does not end with it.
            add_special_tokens: Whether to add the tokenizer's own tokens around each text, such as `[CLS]`
                and `[SEP]`.
        """
        return self.apply("tokenize", **{
            "field": _settings.name(field),
            "tokenizer": tokenizer,
            "eos": eos,
            "add_special_tokens": add_special_tokens,
        })

    def trivial_augment(
        self,
        field: Name,
        num_magnitude_bins: int = 31,
        interpolation: Literal["nearest", "bilinear"] = "nearest",
        fill: float | Sequence[float] | None = None,
    ) -> Chained:
        """TrivialAugment, with its wide ranges: makes one random change of a random magnitude.

        Args:
            field: The image.
            num_magnitude_bins: How many magnitudes there are.
            interpolation: The filter for shearing and turning.
            fill: For what comes from outside the image: a level, or one for each channel. Without it,
                black.
        """
        return self.apply("trivial_augment", **{
            "field": _settings.name(field),
            "num_magnitude_bins": num_magnitude_bins,
            "interpolation": interpolation,
            "fill": fill,
        })

    def truncate(
        self,
        field: Name | Sequence[Name],
        length: int,
    ) -> Chained:
        """Keeps at most the first `length` items of an array, characters of a string, or bytes.

        Args:
            field: The field or fields to cut.
            length: The most to keep, along an array's first dimension.
        """
        return self.apply("truncate", **{
            "field": _settings.each(field, _settings.name),
            "length": length,
        })
