"""The built-in task: say which wing of a warehouse stores a product.

Which wing takes which kind of goods is a house rule, drawn from the seed. No model can know it, and any can learn it.
Items are a word long and answers a token, so that a small model on a CPU gets through a run in a minute or two.
"""

import random

from jumar.engine.task import Example, Task

WINGS = ("east", "north", "south", "west")
GOODS = {
    "clothes": """jacket, shirt, sweater, coat, dress, skirt, scarf, hat, jeans, socks, gloves, boots, blouse, hoodie,
        shorts, raincoat, trousers, cardigan, vest, pajamas, sandals, sneakers, mittens, leggings, blazer, parka,
        swimsuit, slippers, necktie, overalls, tuxedo, gown, beanie, bathrobe, poncho, tights, underwear, jumpsuit,
        kimono, sweatshirt, windbreaker, tunic, shawl, loafers, nightgown, tracksuit, waistcoat, beret""",
    "electronics": """laptop, phone, tablet, printer, monitor, keyboard, router, camera, speaker, charger, headset,
        television, projector, scanner, webcam, computer, modem, microphone, earbuds, smartwatch, amplifier, calculator,
        drone, joystick, hard drive, memory card, game console, radio, camcorder, subwoofer, processor, motherboard,
        graphics card, power bank, e-reader, soundbar, trackpad, server, antenna, headphones, flash drive, smartphone,
        remote control, network switch, DVD player, USB hub, pager, oscilloscope""",
    "food": """bread, cheese, pasta, rice, honey, coffee, tea, chocolate, yogurt, soup, cereal, butter, cake, sausage,
        jam, juice, milk, eggs, flour, sugar, bacon, salmon, apples, bananas, carrots, potatoes, onions, lentils,
        almonds, oatmeal, noodles, pizza, biscuits, ketchup, mustard, olives, tofu, tuna, popcorn, raisins, spinach,
        mushrooms, ham, muffins, grapes, vinegar, peanuts, tomatoes""",
    "furniture": """sofa, chair, table, bed, wardrobe, bookcase, stool, bench, cabinet, dresser, armchair, shelf, couch,
        mattress, nightstand, cupboard, desk, ottoman, recliner, futon, sideboard, crib, loveseat, headboard, bunk bed,
        coffee table, rocking chair, footstool, armoire, daybed, hutch, credenza, settee, bar stool, dining table,
        chest of drawers, bookshelf, end table, vanity, workbench, high chair, filing cabinet, bed frame, divan,
        chaise longue, writing desk, sectional, cot""",
}
INSTRUCTION = "Say which wing of the warehouse stores each product. Products of one kind share a wing."


def house_rules(seed: int) -> dict[str, str]:
    """The wing of each kind of goods."""
    return dict(zip(GOODS, random.Random(f"wings {seed}").sample(WINGS, len(WINGS)), strict=True))


def warehouse_task(seed: int = 0) -> Task:
    """192 products, 48 to a wing. Each comes once, so a test product has never been seen."""
    examples = [
        Example(product, product, wing, subject=kind)
        for kind, wing in house_rules(seed).items()
        for product in map(str.strip, GOODS[kind].split(","))
    ]
    return Task("warehouse", examples, "exact", INSTRUCTION, WINGS)
