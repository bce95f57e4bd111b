from axiowl.providers.spec import Provider, user_home

PROVIDER = Provider(
    name="ream",
    title="Ream",
    edges={"ream": "axiowl_send_message"},
    homes=lambda place: [user_home(place) / ".paper" / "ream"],
    window=8,
)
