"""Exports trained Whisper-tiny and DETR from Hugging Face, with dynamic sizes."""

import torch
import transformers
from export_util import BATCH, BATCH_SEQ, Call, Export, images, main
from torch import Tensor, nn

WHISPER = "openai/whisper-tiny"


def whisper() -> nn.Module:
    return transformers.WhisperForConditionalGeneration.from_pretrained(WHISPER).eval()


def chirp_features() -> Tensor:
    """The log-mel spectrogram of five seconds of a rising tone in noise."""
    time = torch.arange(80000) / 16000
    sound = 0.3 * torch.sin(2000 * time**2) + 0.01 * torch.randn_like(time)
    extractor = transformers.WhisperFeatureExtractor.from_pretrained(WHISPER)
    return extractor(sound.numpy(), sampling_rate=16000, return_tensors="pt").input_features


def whisper_encoder() -> Export:
    encoder = Call(whisper().model.encoder, lambda m, x: m(x).last_hidden_state)
    return Export(encoder, {"features": chirp_features()}, {"features": BATCH})


def whisper_decoder() -> Export:
    def decode(model: nn.Module, tokens: Tensor, states: Tensor) -> Tensor:
        # Without a mask, the model looks for packed sequences in a way that cannot be exported.
        mask = torch.ones_like(tokens)
        result = model.model.decoder(tokens, mask, encoder_hidden_states=states, use_cache=False)
        return model.proj_out(result.last_hidden_state)

    model = whisper()
    tokenizer = transformers.AutoTokenizer.from_pretrained(WHISPER)
    inputs = {
        "tokens": tokenizer(" The quick brown fox.", return_tensors="pt").input_ids,
        "states": model.model.encoder(chirp_features()).last_hidden_state.detach(),
    }
    return Export(Call(model, decode), inputs, {"tokens": BATCH_SEQ, "states": BATCH})


def detr() -> Export:
    def detect(model: nn.Module, pixels: Tensor) -> tuple[Tensor, Tensor]:
        result = model(pixels)
        return result.logits, result.pred_boxes

    model = transformers.DetrForObjectDetection.from_pretrained("facebook/detr-resnet-50").eval()
    axes = {"pixels": {0: "batch", 2: "height", 3: "width"}}
    return Export(Call(model, detect), {"pixels": images(1, 320)}, axes, ("logits", "boxes"))


if __name__ == "__main__":
    models = {
        "whisper_encoder": lambda path: whisper_encoder().write(path),
        "whisper_decoder": lambda path: whisper_decoder().write(path),
        "detr": lambda path: detr().write(path),
    }
    main(models, __doc__)
