# A trip, planned from the top down. An abstract action lists the ways to carry it out.
let fare = 40

planning Trip {
  type Place: home, station, sfo, hnl, hotel

  action Travel(x, y: Place) {
    refine GetTo(x, y)
    refine GetTo(x, u), Fly(u, v), GetTo(v, y)
  }
  action GetTo(x, y: Place) {
    refine nothing when x = y
    refine Hail, Ride(x, y)
    refine Walk(x, z), GetTo(z, y)
    refine Train(x, z), GetTo(z, y)
  }

  action Walk(x, y: Place) { require At(x) and Path(x, y); effect At(y) and not At(x); cost 5 }
  action Train(x, y: Place) { require At(x) and Rail(x, y); effect At(y) and not At(x); cost 12 }
  action Fly(x, y: Place) { require At(x) and Flight(x, y); effect At(y) and not At(x); cost 300 }
  action Hail { effect InTaxi; cost 0 }
  action Ride(x, y: Place) {
    require InTaxi and At(x) and Road(x, y)
    effect At(y) and not At(x) and not InTaxi
    cost fare
  }

  start At(home), Flight(sfo, hnl)
  start Path(home, station), Rail(station, sfo), Road(home, sfo), Road(hnl, hotel)
  task Travel(home, hotel)
}

assert plan() = ["Walk(home, station)", "Train(station, sfo)", "Fly(sfo, hnl)", "Hail", "Ride(hnl, hotel)"]
assert cost() = 5 + 12 + 300 + fare

# A cheap enough taxi beats the train.
assert Trip.with(fare: 15).plan()[2] = "Ride(home, sfo)"
