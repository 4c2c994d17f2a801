"""The report and the notebook summary: `content` gathers plain data, and `html` puts it into the templates."""
