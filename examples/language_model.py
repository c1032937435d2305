"""A small instruction-tuned model from Hugging Face plays the capacity protocol.

    pip install torch transformers
    python examples/language_model.py --games 6 --max-characters 3000 --batch-size 1

Stop it whenever you like: the same command goes on, and asks the model nothing twice.
"""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

from transformers import GenerationConfig, pipeline

import tournament_env as te

# A model this small seldom keeps to the form of an answer, so each reply is begun for it.
OPENING = "Action: flip"


def load(model: str) -> Callable[[list[Any]], list[str]]:
    """A function that answers a batch of prompts, each with the likeliest next few tokens."""
    generate = pipeline("text-generation", model, dtype="auto")
    generate.tokenizer.padding_side = "left"
    greedy = GenerationConfig(max_new_tokens=3, do_sample=False)

    def answer(prompts: list[Any]) -> list[str]:
        chats = [[*each.messages, {"role": "assistant", "content": OPENING}] for each in prompts]
        outputs = generate(
            chats, batch_size=len(chats), continue_final_message=True, generation_config=greedy
        )
        return [output[0]["generated_text"][-1]["content"] for output in outputs]

    return answer


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--games", type=int, default=100)
    parser.add_argument("--max-characters", type=int, default=16_000, help="of a prompt")
    parser.add_argument("--batch-size", type=int, default=8, help="on a CPU, 1 is quickest")
    parser.add_argument("--out", type=Path, default=Path("runs/language-model"))
    arguments = parser.parse_args()

    agent = te.text_agent(
        load(arguments.model),
        name=arguments.model,
        conversation=True,
        max_characters=arguments.max_characters,
        batch_size=arguments.batch_size,
    )
    result = te.capacity(agent, arguments.games, out=arguments.out)
    result.report(arguments.out / "report.html")
    print(result)
