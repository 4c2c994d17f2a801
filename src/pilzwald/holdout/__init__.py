"""Which rows to hold back, so that the figures of training are those of new rows.

An *entity* is what the rows are about, such as a customer. All rows of one are held back together, or the model
would be rewarded for learning it by heart. In a table without entities, each row is its own.
"""
