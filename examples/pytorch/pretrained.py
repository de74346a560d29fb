"""Runs two pretrained models from the Hugging Face hub on wycl and on the CPU.

pip install timm transformers
"""

import argparse

import torch

import wycl.torch  # noqa: F401


def classify(device: str, side: int) -> torch.Tensor:
    """The scores that resnet18 gives to a pattern of rings."""
    import timm

    model = timm.create_model("resnet18.a1_in1k", pretrained=True).eval().to(device)
    axis = torch.linspace(-8, 8, side, device=device)
    radius = torch.hypot(axis[:, None], axis)
    image = torch.stack([(radius * frequency).sin() for frequency in (1, 2, 3)])
    with torch.inference_mode():
        return model(image[None])[0].cpu()


def continue_text(device: str, prompt: str, tokens: int) -> str:
    """What distilgpt2 finds most likely to follow."""
    from transformers import AutoModelForCausalLM, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained("distilbert/distilgpt2")
    model = AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2").to(device)
    inputs = tokenizer(prompt, return_tensors="pt").to(device)
    output = model.generate(**inputs, max_new_tokens=tokens, do_sample=False)
    return str(tokenizer.decode(output[0]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="wycl")
    parser.add_argument("--prompt", default="The graphics card in my laptop")
    options = parser.parse_args()
    for device in (options.device, "cpu"):
        scores, classes = classify(device, 224).topk(3)
        print(f"{device}: classes {classes.tolist()} with the scores {scores}")
        print(f"{device}: {continue_text(device, options.prompt, 20)!r}")


if __name__ == "__main__":
    main()
