"""Making speech with a Piper voice from the model hub, so that tests need no recordings."""

# ruff: noqa: RUF001

import json
from functools import cache

import numpy as np

from vidmod_plugins.kit.models import model_file
from vidmod_plugins.kit.onnx.sessions import open_session

RATE = 16_000
VOICE = "rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
# The voice takes sounds, not letters.
SENTENCES = {
    "you can get free coins today": "juː kæn ɡˈɛt fɹˈiː kˈɔɪnz tədˈeɪ.",
    "the weather was very cold in the morning": "ðə wˈɛðɚ wʌz vˈɛɹi kˈoʊld ɪnðə mˈɔːɹnɪŋ.",
}


@cache
def speak(sentence):
    """Float32 samples of one of SENTENCES."""
    name, file = VOICE
    settings = json.loads(model_file(name, file + ".json").read_bytes())
    numbers = settings["phoneme_id_map"]
    sounds = [n for sound in "^" + SENTENCES[sentence] for n in numbers[sound] + numbers["_"]]
    sounds += numbers["$"]
    given = {"input": [sounds], "input_lengths": [len(sounds)], "scales": np.float32([0, 1, 0])}
    samples = open_session(model_file(name, file)).run(None, given)[0].ravel()
    places = np.arange(0, len(samples), settings["audio"]["sample_rate"] / RATE)
    return np.interp(places, np.arange(len(samples)), samples).astype(np.float32)


def spoken_over(background, sentences):
    """The background with each sentence at its moment, given as {seconds: sentence}."""
    mix = np.array(background, np.float32)
    for seconds, sentence in sentences.items():
        first = round(seconds * RATE)
        mix[first : first + len(speak(sentence))] += speak(sentence)
    return mix
