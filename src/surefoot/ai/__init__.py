"""Model calls that are recorded, priced, and held to the run's budget."""

from surefoot.ai.asking import aask, ask
from surefoot.ai.endpoint import has_model, require_model
from surefoot.ai.reply import IncompleteReply, InvalidReply, Reply, ToolCall
from surefoot.extras import require_part

require_part("ai")

__all__ = ["IncompleteReply", "InvalidReply", "Reply", "ToolCall", "aask", "ask", "has_model", "require_model"]
