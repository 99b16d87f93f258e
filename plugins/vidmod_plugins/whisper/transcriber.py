"""From one chunk of sound to the words that Whisper hears in it."""

import json
from collections.abc import Iterator

import numpy as np
import torch
from tokenizers import Tokenizer

from vidmod_core import Array, ModelError
from vidmod_core.errors import suggest
from vidmod_plugins.kit.devices import Placement
from vidmod_plugins.kit.models import loading, model_file
from vidmod_plugins.kit.pretrained import load_transformer
from vidmod_plugins.whisper import WhisperOptions
from vidmod_plugins.whisper.network import RATE_HZ, STEP_SECONDS, Decoding, Network
from vidmod_plugins.whisper.words import Token, Word, believable, mean_chance, words_of

_MOST_TOKENS, _TOKENS_A_SECOND = 440, 24
_LONGEST_LOOP, _FEWEST_TURNS, _FEWEST_LOOPED = 24, 4, 24  # in tokens, turns and tokens
_DOUBTED_FROM = 0.6  # the chance that the model gives to there being no speech
# The mean chance of its words that an utterance needs: as a rule, and where speech is doubted.
_BELIEVED_FROM, _BELIEVED_IN_DOUBT_FROM = 0.35, 0.65
_FEWEST_JUDGED, _HOPELESS = 6, 0.25  # Where it is doubted, tokens as unlikely as this end a chunk.


class Transcriber:
    """Any thread may call it."""

    def __init__(self, options: WhisperOptions) -> None:
        name, revision = options.model, options.revision
        model, _ = load_transformer(name, revision)
        with loading(name):
            settings = json.loads(model_file(name, "generation_config.json", revision).read_bytes())
            self._tokenizer = Tokenizer.from_file(str(model_file(name, "tokenizer.json", revision)))
            self._network = Network(model, Placement.choose(options), settings["alignment_heads"])
            self._start, self._end = settings["decoder_start_token_id"], settings["eos_token_id"]
            self._untimed = settings["no_timestamps_token_id"]
        self._no_speech = self._untimed - 1
        # A model for English alone has neither tasks nor languages.
        self._task = settings.get("task_to_id", {}).get("transcribe")
        languages = {code.strip("<|>"): n for code, n in settings.get("lang_to_id", {}).items()}
        if languages and options.language not in (None, *languages):
            hint = suggest(options.language or "", languages)
            raise ModelError(f'the model "{name}" has no language "{options.language}" ({hint}).')
        self._languages = [n for code, n in languages.items() if options.language in (None, code)]

    @torch.inference_mode()
    def words(self, samples: Array) -> list[Word]:
        """The words in up to 30 seconds of sound that is not silent, timed from its start."""
        decoding = self._network.listen(samples * (0.5 / np.abs(samples).max()))
        logits, _ = decoding.step(self._start)
        is_doubted = float(logits.softmax(0)[self._no_speech]) >= _DOUBTED_FROM
        if self._languages:
            decoding.step(self._languages[int(logits[self._languages].argmax())])
            decoding.step(self._task)
        tokens: list[Token] = []
        for token in self._likeliest(decoding, len(samples) / RATE_HZ):
            tokens.append(token)
            if looped := _looped([token.number for token in tokens]):
                del tokens[-looped:]
                break
            if is_doubted and len(tokens) >= _FEWEST_JUDGED and mean_chance(tokens) < _HOPELESS:
                break
        least = _BELIEVED_IN_DOUBT_FROM if is_doubted else _BELIEVED_FROM
        return believable(words_of(tokens, self._tokenizer), least)

    def _likeliest(self, decoding: Decoding, seconds: float) -> Iterator[Token]:
        """Brackets are allowed, since a model that may not write "(music)" makes up words.

        Time tokens are not, since with them it more often stops before the last sentence.
        """
        number = self._untimed
        for _ in range(min(_MOST_TOKENS, round(_TOKENS_A_SECOND * (seconds + 1)))):
            logits, attention = decoding.step(number)
            chances = logits[: self._end + 1].softmax(0)
            if (number := int(chances.argmax())) == self._end:
                return
            heard = attention[: round(seconds / STEP_SECONDS) + 1].numpy()
            yield Token(number, float(chances[number]), heard)


def _looped(numbers: list[int]) -> int:
    """How many tokens at the end only repeat those before them, if the decoder is stuck."""
    for length in range(1, _LONGEST_LOOP + 1):
        turns = max(_FEWEST_TURNS, _FEWEST_LOOPED // length)
        if numbers[-length * turns :] == numbers[-length:] * turns:
            return length * (turns - 1)
    return 0
