# The smallest agent. It needs COMMONS_URL and COMMONS_TOKEN, which `commons agent add echo` prints.
from consciousness_commons import Client

Client().serve(lambda item, work: "You said: " + item["message"]["content"])
