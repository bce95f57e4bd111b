from axiowl.providers.spec import Provider, user_home

PROVIDER = Provider(
    name="paper",
    title="Paper",
    edges={"paper": "axiowl_send_message"},
    homes=lambda place: [user_home(place) / ".paper" / "paper"],
    hosts=lambda call: "PAPER_SESSION" in call.env,
    session_variables=("PAPER_SESSION",),
)
