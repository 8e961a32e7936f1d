"""Characters that a reader cannot see, or that reorder the ones around them."""

import re

# Unicode's default ignorable code points, and its line and paragraph separators. They include the direction marks, and
# the tag characters that can spell a whole hidden sentence.
INVISIBLE = re.compile(
    "[\x7f-\x9f\xad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f\u2028-\u202e\u2060-\u206f\u3164"
    "\ufe00-\ufe0f\ufeff\uffa0\ufff0-\ufffb\U0001bca0-\U0001bca3\U0001d173-\U0001d17a\U000e0000-\U000e0fff]"
)
