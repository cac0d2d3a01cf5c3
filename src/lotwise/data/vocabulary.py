"""What columns are called in English, Spanish, Czech, French, German, Polish and Portuguese.

Each pattern is for a whole name, once that is only lower-case letters and digits without accents.
"""

import re

from lotwise.core.names import plain

_SQUARES = r"((in|en|w|v|em)?(sqft|sf|ft2|squarefeet|squarefootage|sqm|m2|qm|squaremeters|squaremetres))"
_MONEY = (
    r"((in|en|w|v|em)?(usd|gbp|euros?|eur|cad|aud|chf|czk|kc|pln|zl|brl|r|dollars|pcm|pw|permonth|perweek))*"
)
_NUMBER = r"(id|number|num|nbr|no|nr|key|ref)"
_GEO = r"(geo|gps|property|location|coord|coords|coordinates|position)?"
_GRID = r"(geo|gps|point|coord|coordinate|coordenada|souradnice|utm|centroid|lambert|os)?"

# Within a role, earlier patterns win.
ROLE_NAMES = {
    "price": (
        r"(((last)?(sales?|sold)|selling|close|closing|purchase|transaction|house|home|property|list|listing"
        r"|asking|rental|rent|total)?price(paid)?|(monthly|weekly|asking)?rent|sales?(amount|amt)"
        r"|precio((de)?(venta|alquiler)|total)?|(kupni|prodejni|nabidkova|celkova)?cena"
        r"(prodeje|celkem|brutto|calkowita|transakcyjna|ofertowa|sprzedazy|najmu)?|prix((de)?vente)?|valeurfonciere"
        rf"|(kauf|verkaufs|angebots)?preis|kaltmiete|(preco|valor)(de|da)?(venda|venta|transacao)|preco){_MONEY}",
        rf"(alquiler|najem(ne)?|loyer(mensuel)?|miete|czynsz|(valor(do)?)?aluguel){_MONEY}",
        rf"((median)?(house|home|property|market)?value|amount|consideration|importe|valor|montant){_MONEY}",
    ),
    "lat": (
        r"geometrylat",
        rf"{_GEO}(lat|latitude?|latitud)(deg|dd|wgs84)?|(zemepisna|gps)sirka|breitengrad|szerokoscgeo(graficzna)?",
    ),
    "lon": (
        r"geometrylon",
        rf"{_GEO}(lon|long|lng|longitude?)(deg|dd|wgs84)?|(zemepisna|gps)delka|lae?ngengrad|dlugoscgeo(graficzna)?",
    ),
    "x": (r"geometryx", rf"{_GRID}x(coord|coordinate|utm|m)?|eastings?|rechtswert|ostwert"),
    "y": (r"geometryy", rf"{_GRID}y(coord|coordinate|utm|m)?|northings?|hochwert|nordwert"),
    "date": (
        r"(last)?(sales?|sold|s|close|closing|transaction|transfer|deed|contract)(date|dt)"
        r"|date(of)?(sale|sold|transfer)|sold(on|at)?|fecha(de)?(venta|operacion|escritura|transaccion)"
        r"|datum(prodeje|vkladu)|date(de)?(mutation|vente)|(verkaufs|kauf|vertrags)datum"
        r"|data(sprzedazy|transakcji|(da|de)?(venda|transacao))",
        r"date|fecha|datum|data",
        r"(list|listing|listed)date|datelisted|listed(on|at)?",
        r"period[oe]?|(snapshot|sale)(month|date)|yearmonth|month|quarter",
    ),
    "year": (
        r"(sales?|sold|transaction)(year|yr)|(year|yr)(of)?(sold|sale)|ano(de|da)?(venta|venda)"
        r"|rok(prodeje|sprzedazy|transakcji)|annee(de)?(vente|mutation)|(verkaufs|kauf)jahr",
        r"year|yr|ano|anio|rok|annee|jahr",
    ),
    "month": (
        r"(sales?|sold|transaction)(month|mo)|(month|mo)(of)?(sold|sale)|mes(de|da)?(venta|venda)|mesicprodeje"
        r"|miesiac(sprzedazy|transakcji)|mois(de)?(vente|mutation)|(verkaufs|kauf)monat",
        r"month|mo|mes|mesic|mois|monat|miesiac",
    ),
    "day": (r"(sales?|sold)?day(of)?(sold|sale|month)?|dia|den|jour|tag|dzien",),
    "id": (
        rf"(parcel|property|asset|home|account){_NUMBER}|houseid|parcel|parid|pinx?|pid|apn|uprn|folio"
        r"|ref(erencia)?catastral|id(inmueble|imovel|bien|nemovitosti|nieruchomosci)|objekt(id|nummer|nr)",
        r"id",
        rf"(listing|mls){_NUMBER}|(cislo|id)inzeratu|id(anuncio|annonce|oferty|ogloszenia|parcelle)|exposeid",
    ),
    "area": (
        rf"{_SQUARES}(living|finished)(area)?|((gr|gross|total)?(liv|living)(area|space)?|tla|gla"
        r"|superficie(util|habitable)|(uzitna|obytna)plocha|surfacehabitable|wohnflae?che|powierzchniauzytkowa"
        rf"|area(util|privativa)){_SQUARES}?",
        rf"(total|tot)?(floor|finished|constructed|built|building|bldg|usable|interior|house)(area|size)?{_SQUARES}"
        r"|(total)?(floor|finished|constructed|built|building|bldg|usable|interior|house)(area|size)"
        rf"|((superficie|area)construida|podlahovaplocha|surface(reellebati|carrez)){_SQUARES}?",
        rf"(total|tot|area|size)?{_SQUARES}|metros(cuadrados)?|metraz",
        rf"(area|size|surface|superficie|plocha|vymera|flae?che|powierzchnia|tamanho|tamano){_SQUARES}?",
    ),
    "deed": (
        rf"(deed|transaction|sales?|transfer|instrument|(sale)?doc(ument)?|excise(tax)?){_NUMBER}|deed|idmutation"
        r"|(id|numero)(de|da)?(escritura|transaccion|transacao)|cislo(vkladu|rizeni)|urkundennummer"
        r"|(id|numer|nr)(aktu|transakcji)",
    ),
    "built": (
        r"(year|yr)(of)?(built|build|construction)|(built|build|construction)(year|yr)|built"
        r"|ano(de)?(construccion|construcao)|rok(vystavby|kolaudace|budowy)|annee(de)?construction|baujahr",
    ),
}
COORDINATE_NAMES = tuple(ROLE_NAMES[role] for role in ("lat", "lon", "x", "y"))
POSTCODE_NAMES = (
    r"(zip|post|postal|out|area)code|zip5?|(codigo|code)postal|psc|plz|postleitzahl|kodpocztowy|cep|cp"
)
PLACE_NAMES = (
    rf"{POSTCODE_NAMES}|(nom|code|kod|nazev|nombre|codigo)?(neighbou?rhood|nbhd|district|municipality|city|town|township"
    r"|village|suburb|borough|county|region|province|state|locality|location|ward|subdivision|(census)?tract"
    r"|barrio|distrito|municipio|ciudad|provincia|localidad|mesto|obec|okres|kraj|oblast|ctvrt|lokace|lokalita"
    r"|commune|ville|quartier|arrondissement|departement|stadt|stadtteil|ort|ortsteil|bezirk|gemeinde|landkreis"
    r"|bundesland|miasto|miejscowosc|dzielnica|gmina|powiat|wojewodztwo|bairro|cidade|freguesia|concelho)(name|code|id)?"
)
ADDRESS_NAMES = r"(full|property|street)?(address|addr)|direccion|adresa?|adresse|anschrift|endereco|morada"
ROW_NUMBER_NAMES = r"(unnamed[0-9]*|index|indexlevel0|row(id|number|num)?|fid|objectid)?"
CODE_NAMES = r"(code|codigo|kod).*|.*(code|kod)"
NOT_SALE_DATES = (
    r".*(built|build|construc|renov|avail|expir|end|complet|finish|birth|updat|modif|bau|dostup|dispon|dostep"
    r"|verfug|vystavb|budow).*"
)
IDENTIFIER_WORD = (
    r"(?i:(^|[^a-z])(id|no|nr|number|numero|key|ref))$|[a-z](Id|ID)$|^(?i:id|cislo|číslo|numero|nr)[^a-zA-Z]"
)
RENT_WORDS = r".*(rent|tolet|lease|alquil|arriend|arrend|najem|louer|location|miet|alug|locacao).*|let"


def names_a_coordinate(name: str) -> bool:
    return any(is_named(name, *patterns) for patterns in COORDINATE_NAMES)


def is_named(name: str, *patterns: str) -> bool:
    return any(re.fullmatch(pattern, plain(name)) for pattern in patterns)
