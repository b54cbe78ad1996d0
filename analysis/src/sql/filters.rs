//! The columns by which a statement selects rows.

use std::{collections::BTreeMap, ops::ControlFlow};

use sentinel_domain::{Name, finding::TableFilter};
use sqlparser::{
    ast::{
        BinaryOperator, Expr, FromTable, Query, Select, Statement, TableFactor, TableWithJoins, Visit, Visitor,
        visit_relations,
    },
    dialect::GenericDialect,
    parser::Parser,
};

const MOST_FILTERS: usize = 4;
const MOST_COLUMNS: usize = 6;

/// What a statement reads or writes.
#[derive(Debug, Default)]
pub struct Access {
    pub tables: Vec<Name>,
    pub filters: Vec<TableFilter>,
}

/// `None` if the statement does not parse.
pub fn filters(sql: &str) -> Option<Access> {
    // What was cut off may hold the very column that an index serves.
    let (tokens, true) = super::tokens(sql) else { return None };
    let statements = Parser::parse_sql(&GenericDialect {}, &super::spelled(&tokens)).ok()?;
    let mut collector = Collector::default();
    let _ = statements.visit(&mut collector);
    let Collector { mut filters, common_tables } = collector;
    filters.retain(|filter| !common_tables.contains(&filter.table));
    filters.dedup();
    filters.truncate(MOST_FILTERS);

    let mut tables = Vec::new();
    let _ = visit_relations(&statements, |name| {
        tables.extend(name.0.last().and_then(|part| part.as_ident()).map(|part| Name::new(&part.value)));
        ControlFlow::<()>::Continue(())
    });
    Some(Access { tables, filters })
}

#[derive(Default)]
struct Collector {
    filters: Vec<TableFilter>,
    /// Names that a `WITH` defines, which are no tables.
    common_tables: Vec<Name>,
}

impl Visitor for Collector {
    type Break = ();

    fn pre_visit_query(&mut self, query: &Query) -> ControlFlow<()> {
        let defined = query.with.iter().flat_map(|with| &with.cte_tables);
        self.common_tables.extend(defined.map(|table| Name::new(&table.alias.name.value)));
        ControlFlow::Continue(())
    }

    fn pre_visit_select(&mut self, select: &Select) -> ControlFlow<()> {
        self.collect(&select.from, select.selection.as_ref());
        ControlFlow::Continue(())
    }

    fn pre_visit_statement(&mut self, statement: &Statement) -> ControlFlow<()> {
        match statement {
            Statement::Update(update) => self.collect(std::slice::from_ref(&update.table), update.selection.as_ref()),
            Statement::Delete(delete) => {
                let (FromTable::WithFromKeyword(from) | FromTable::WithoutKeyword(from)) = &delete.from;
                self.collect(from, delete.selection.as_ref());
            }
            _ => {}
        }
        ControlFlow::Continue(())
    }
}

impl Collector {
    fn collect(&mut self, from: &[TableWithJoins], condition: Option<&Expr>) {
        let relations: Vec<&TableFactor> = from
            .iter()
            .flat_map(|from| std::iter::once(&from.relation).chain(from.joins.iter().map(|join| &join.relation)))
            .collect();
        // Each side of an OR needs an index of its own.
        for alternative in condition.map(|condition| operands(condition, &BinaryOperator::Or)).unwrap_or_default() {
            let mut by_table: BTreeMap<Path<'_>, Vec<(bool, Name)>> = BTreeMap::new();
            for term in operands(alternative, &BinaryOperator::And) {
                let Some((column, is_range)) = compared(term) else { continue };
                if let Some((table, column)) = resolve(column, &relations) {
                    by_table.entry(table).or_default().push((is_range, Name::new(column)));
                }
            }
            for ((table, schema), mut terms) in by_table {
                // An index is best led by the columns that are tested for equality.
                terms.sort_by_key(|(is_range, _)| *is_range);
                let mut columns: Vec<Name> = Vec::new();
                for (_, column) in terms {
                    if !columns.contains(&column) && columns.len() < MOST_COLUMNS {
                        columns.push(column);
                    }
                }
                self.filters.push(TableFilter { schema: schema.map(Name::new), table: Name::new(table), columns });
            }
        }
    }
}

/// The terms that `operator` joins, from left to right.
fn operands<'a>(expr: &'a Expr, operator: &BinaryOperator) -> Vec<&'a Expr> {
    let (mut terms, mut pending) = (Vec::new(), vec![expr]);
    while let Some(expr) = pending.pop() {
        match expr {
            Expr::Nested(inner) => pending.push(inner),
            Expr::BinaryOp { left, op, right } if op == operator => pending.extend([right.as_ref(), left.as_ref()]),
            term => terms.push(term),
        }
    }
    terms
}

/// The column that a term compares with a value, and whether with a range of them.
fn compared(term: &Expr) -> Option<(&Expr, bool)> {
    use BinaryOperator::{Eq, Gt, GtEq, Lt, LtEq};
    let is_column = |expr: &Expr| matches!(expr, Expr::Identifier(_) | Expr::CompoundIdentifier(_));
    match term {
        Expr::BinaryOp { left, op: op @ (Eq | Gt | GtEq | Lt | LtEq), right }
            if is_column(left) != is_column(right) =>
        {
            Some((if is_column(left) { left } else { right }, *op != Eq))
        }
        Expr::In { expr, negated: false, .. } | Expr::AnyOp { left: expr, .. } => Some((expr, false)),
        Expr::Between { expr, negated: false, .. } | Expr::Like { expr, negated: false, .. } => Some((expr, true)),
        _ => None,
    }
}

/// A table's name, and its schema if that is given.
type Path<'a> = (&'a str, Option<&'a str>);

/// A column's table and name. Without a qualifier, the table is known only where there is just one.
fn resolve<'a>(column: &'a Expr, relations: &[&'a TableFactor]) -> Option<(Path<'a>, &'a str)> {
    let names = |relation: &&'a TableFactor| match relation {
        TableFactor::Table { name, alias, .. } => {
            let table = name.0.last()?.as_ident()?.value.as_str();
            let schema = name.0.iter().rev().nth(1).and_then(|part| Some(part.as_ident()?.value.as_str()));
            Some(((table, schema), alias.as_ref().map_or(table, |alias| alias.name.value.as_str())))
        }
        _ => None,
    };
    match (column, relations) {
        (Expr::Identifier(column), [only]) => Some((names(only)?.0, &column.value)),
        (Expr::CompoundIdentifier(parts), _) => {
            let [.., qualifier, column] = parts.as_slice() else { return None };
            let mut tables = relations.iter().filter_map(names);
            Some((tables.find(|(_, alias)| alias.eq_ignore_ascii_case(&qualifier.value))?.0, &column.value))
        }
        _ => None,
    }
}
