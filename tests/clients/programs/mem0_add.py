"""Give mem0ai each TEXT in turn, and print what it then remembers: mem0_add.py TEXT..."""

import os
import sys

from mem0 import Memory
from mem0.embeddings.mock import MockEmbeddings

llm = {
    "model": os.environ["OPENAI_MODEL"],
    "vllm_base_url": os.environ["OPENAI_BASE_URL"],
    "api_key": os.environ["OPENAI_API_KEY"],
}
store = {"path": "vectors", "embedding_model_dims": 10}
memory = Memory.from_config(
    {
        "llm": {"provider": "vllm", "config": llm},
        "vector_store": {"provider": "qdrant", "config": store},
    }
)
memory.embedding_model = MockEmbeddings()  # the scripted server has no embeddings
for text in sys.argv[1:]:
    memory.add(text, user_id="ada")
print([one["memory"] for one in memory.get_all(filters={"user_id": "ada"})["results"]])
