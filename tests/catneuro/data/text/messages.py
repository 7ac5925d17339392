"""Made-up messages whose wording tells a label."""
# ruff: noqa: RUF001

import numpy as np
import pandas as pd

WORDS = {
    "english": (
        "please the order was today again parcel when it for with shop very",
        ("refund broken", "wonderful thanks"),
    ),
    "capitals": (
        "ДОСТАВКА ЗАКАЗ БЫЛ СЕГОДНЯ СНОВА ПОСЫЛКА КОГДА ОЧЕНЬ МАГАЗИН",
        ("ВОЗВРАТ СЛОМАН", "ОТЛИЧНО СПАСИБО"),
    ),
    "chinese": (
        "今天 订单 快递 商店 已经 非常 我们 这个 东西",
        ("退款 损坏", "满意 感谢"),
    ),
    "emoji": ("📦 🚚 🏠 📅 🛒 👀 🕐 🙃 🤷", ("😡 💔", "😍 🎉")),
}


def messages(rows, seed=0, script="english"):
    """A column `x1` of texts, and a `label` that one word in each gives away."""
    rng = np.random.default_rng(seed)
    fillers, telling = WORDS[script]
    space = "" if script in ("chinese", "emoji") else " "
    labels = rng.integers(2, size=rows)
    texts = []
    for label in labels:
        words = rng.choice(fillers.split(), rng.integers(4, 9)).tolist()
        words.insert(rng.integers(len(words)), rng.choice(telling[label].split()))
        texts.append(space.join(words))
    return pd.DataFrame({"x1": texts, "label": labels})
