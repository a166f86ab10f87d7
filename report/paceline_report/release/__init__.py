"""A release report as people read it. `wording` has its sentences, which the page, the terminal and Markdown share."""
