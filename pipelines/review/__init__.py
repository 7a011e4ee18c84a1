"""Figures in, a judgement out: how each agent stands, how severe that is, what is wrong and what to do.

`judgement` judges a month once, when it is published. `reading` loads that, with the figures behind it, as
a `MonthReview`. `findings` and `text` put it in words. Pages, checks and alerts decide nothing themselves.
"""
